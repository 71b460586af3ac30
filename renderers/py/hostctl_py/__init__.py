"""hostctl's Python plugin: `#!py` files, the tree's own code, and Salt's."""

from typing import Any

from hostctl import Error, _call, _exports, _grains, _loader, _mounts
from hostctl._loader import Function, Loader
from wit_world.imports import builtins

from . import places, registries, renderers


class Renderer(_exports.Renderer):
    def renderer(self) -> Function:
        return renderers.requested()


class ExternalPillar(_exports.ExternalPillar):
    def source(self) -> Function:
        name = _call.settings["name"]
        _mounts.mounts[_mounts.CODE] = _mounts.Archive(_call.settings["code"], bytes)
        if found := registries.pillars.find(f"{name}.ext_pillar"):
            return found
        reason = registries.pillars.reason(name)
        advice = "`hostctl plugin build --python --with PACKAGE` adds an extension of Salt's"
        raise Error(reason or f"the external pillar '{name}' is not supported", advice)


class Module(_exports.Module):
    def loader(self, kind: Any) -> Loader:
        registry = {
            builtins.Kind.FUNCTION: registries.functions,
            builtins.Kind.STATE: registries.states,
            builtins.Kind.RUNNER: registries.runners,
            builtins.Kind.RENDERER: registries.renderers,
        }[kind]
        is_salts = _call.settings["origin"] == "salt"
        return (registry.salt or _loader.nothing("")) if is_salts else registry.own

    def custom_grains(self) -> dict[Any, Any]:
        return _grains.collect(registries.grains, places.own_files("_grains").values())


def exports(_: None) -> dict[str, type]:
    return {each.__name__: each for each in (Renderer, ExternalPillar, Module)}
