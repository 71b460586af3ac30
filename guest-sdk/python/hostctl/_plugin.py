"""The exports of a third party's plugin, whose files were written as for Salt."""

import os
from typing import Any

from wit_world.imports import builtins

from . import Error, _exports, _grains, _loader, _mounts, _registry
from ._loader import Function, Loader


class OneFile(Loader):
    """The operator chooses a plugin's name, so its file answers to any."""

    def __init__(self, tag: str, name: str, **overrides: object) -> None:
        self.file = f"{_mounts.PLUGIN}/{name}"
        self.files = [self.file] if os.path.isfile(self.file) else []
        super().__init__(tag, lambda _: self.files, **overrides)

    def find(self, name: str) -> Function | None:
        for loaded in map(self.load, self.files):
            if loaded.names:
                return super().find(".".join([loaded.names[0], *name.split(".")[1:]]))
        return None

    def entry_point(self, function: str) -> Function:
        found = self.find(f".{function}")
        if not found:
            raise Error(self.loaded[self.file].reason or f"the plugin has no function {function}")
        return found


def exports(main: str | None) -> dict[str, type]:
    """The classes that componentize-py looks for. `main` is the file of a renderer or a source."""
    functions, states = OneFile("module", "functions.py"), OneFile("states", "states.py")
    grains = OneFile("grains", "grains.py", __salt__=None)
    _loader.variables.setdefault("__utils__", _registry.Registry(_loader.nothing("utils"), None))
    _loader.variables["__salt__"] = _registry.Functions(_loader.nothing("module"), None)
    _loader.variables["__states__"] = _registry.States(_loader.nothing("states"), None)

    class Renderer(_exports.Renderer):
        def renderer(self) -> Function:
            return OneFile("render", str(main)).entry_point("render")

    class ExternalPillar(_exports.ExternalPillar):
        def source(self) -> Function:
            return OneFile("pillar", str(main)).entry_point("ext_pillar")

    class Module(_exports.Module):
        def loader(self, kind: Any) -> Loader:
            return states if kind == builtins.Kind.STATE else functions

        def custom_grains(self) -> dict[Any, Any] | None:
            return _grains.collect(grains, grains.files) if grains.files else None

    return {"Renderer": Renderer, "ExternalPillar": ExternalPillar, "Module": Module}
