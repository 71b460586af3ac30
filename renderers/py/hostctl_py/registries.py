"""`__salt__`, `__states__` and their like, each with the site's code over Salt's."""

from typing import Any

from hostctl import _loader
from hostctl._loader import Function, Loader
from hostctl._registry import Functions, Registry, States

from .places import in_salt, in_tree


def loaders(tag: str, own: str, salts: str) -> tuple[Loader, Loader]:
    return Loader(tag, in_tree(own)), Loader(tag, in_salt(salts))


class Runners(Registry):
    """A runner's `__salt__`, which has the other runners."""

    def from_host(self, name: str) -> Function:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if name == "salt.cmd":
                return functions[arguments[0]](*arguments[1:], **keywords)
            return functions["saltutil.runner"](name, arg=arguments, kwarg=keywords)

        return call


functions = Functions(*loaders("module", "_modules", "modules"))
states = States(*loaders("states", "_states", "states"))
renderers = Registry(*loaders("render", "_renderers", "renderers"))
pillars = Registry(*loaders("pillar", "_pillar", "pillar"))
runners = Runners(Loader("runners", in_tree("_runners")), None)
runners.own.overrides["__salt__"] = runners
# Grains are found before there are any functions. Some make a `__salt__` of their own.
grains = Loader("grains", in_tree("_grains"), __salt__=None)

_loader.variables.update(
    __salt__=functions,
    __states__=states,
    __utils__=Registry(*loaders("utils", "_utils", "utils")),
    __serializers__=Registry(*loaders("serializers", "_serializers", "serializers")),
    __runner__=runners,
)
