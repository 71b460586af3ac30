"""An execution module that says which modules load in the Python plugin, and why the others do not.

It is put in a tree's `_modules`, and looks inside the plugin.
"""

import re
import sys
from typing import Any

from hostctl import _call, _host, _loader, _mounts
from hostctl_py import places, registries
from wit_world.imports import builtins

KINDS = {
    "modules": (registries.functions, builtins.Kind.FUNCTION),
    "states": (registries.states, builtins.Kind.STATE),
}
# These are for Windows, or for devices behind a proxy minion.
NOT_FOR_LINUX = re.compile(
    r"^(arista|chocolatey|chronos|iosconfig|junos|napalm|net(acl|config|ntp|snmp|users|yang)|nxos)"
    r"|^(rest_|ssh_pkg|ssh_service|vsphere)|proxy"
)


class _Missing(list[str]):
    """The last finder of imports. It notes each library that is not there."""

    def find_spec(self, name: str, path: object, *_: object) -> None:
        if path is None and not _loader.NEVER_THERE.fullmatch(name):
            self.append(name)


def _attempt(loader: _loader.Loader, file: str) -> tuple[_loader.Loaded | None, str]:
    """What became of a file, or else the error that it ends in."""
    with _call.tentatively() as refusals:
        try:
            return loader.load(file), ""
        except Exception as error:
            return None, f"{type(error).__name__}: {error}"
    return None, str(refusals[0])


def _verdict(folder: str, file: str, native: list[str]) -> str:
    (registry, kind), missing = KINDS[folder], _Missing()
    names = {name for name, files in places.salt_index(folder).items() if file in files}
    if any(_host.ask(builtins.claims, kind, f"{name}.no_such_function") for name in names):
        return (
            "Native in part; the rest needs Salt's daemons"
            if names & set(native)
            else "Needs Salt's daemons"
        )
    finder: Any = missing
    sys.meta_path.append(finder)
    assert registry.salt
    loaded, error = _attempt(registry.salt, file)
    sys.meta_path.pop()
    if loaded and loaded.names:
        return "Native in part; the rest loads" if loaded.names[0] in native else "Loads"
    if library := (loaded and loaded.lacks) or re.findall(r"'(\w+)' needs C", error)[:1]:
        return f"Needs C, for `{''.join(library)}`"
    if loaded and loaded.reason and loaded.reason.startswith("its __virtual__ declines"):
        if missing and loaded.declined_in is None:
            return "Loads if you add its library"
        return "Loads where its program or distribution is present"
    return f"Fails with {error or loaded and loaded.reason}"


def of_salt(**native: list[str]) -> dict[str, dict[str, str]]:
    """The keywords `modules` and `states` list hostctl's own modules."""
    return {
        folder: {
            stem: _verdict(folder, file, native[folder])
            for file in places.modules_in(f"{_mounts.PACKAGES}/salt/{folder}")
            if not places.NOT_FOR_LINUX.search(stem := _loader.stem_of(file))
            and not NOT_FOR_LINUX.search(stem)
        }
        for folder in KINDS
    }


def of_tree() -> dict[str, str]:
    """For each of the tree's modules, why it does not load, or else an empty text."""
    loaders = {
        "_loaded_grains": registries.grains,
        "_modules": registries.functions.own,
        "_pillar": registries.pillars.own,
        "_renderers": registries.renderers.own,
        "_runners": registries.runners.own,
        "_states": registries.states.own,
        "_utils": _loader.variables["__utils__"].own,
    }
    found = {}
    for folder, loader in loaders.items():
        for stem, file in places.own_files(folder).items():
            loaded, error = _attempt(loader, file)
            found[f"{folder.removeprefix('_loaded')}/{stem}"] = (
                (loaded.reason or "") if loaded else error
            )
    del found["_modules/census"]
    return found
