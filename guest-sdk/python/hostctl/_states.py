"""Calls a state function as Salt's runtime does, and checks its result."""

import functools
import getpass
import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any

from wit_world.imports import builtins

from . import Error, _call, _host, _tables
from ._loader import Function, Loader

# The host gives a function these only once it knows that the function takes them.
WITHHELD_AT_FIRST = (
    "check_cmd",
    "creates",
    "onlyif",
    "order",
    "runas",
    "saltenv",
    "umask",
    "unless",
)

# The modules whose `mod_init` has said that it is done.
initialised: set[str] = set()


class Lowstate(Sequence[Any]):
    """`__lowstate__`, which is fetched when it is first read."""

    @functools.cached_property
    def chunks(self) -> list[Any]:
        return list(_host.unpack(_host.ask(builtins.lowstate)))

    def __getitem__(self, index: Any) -> Any:
        return self.chunks[index]

    def __len__(self) -> int:
        return len(self.chunks)


class Running(Mapping[str, Any]):
    """`__running__`. The results so far are on the target."""

    def __getitem__(self, key: object = None) -> Any:
        _call.refuse("cannot see the results of other states, in __running__")

    __iter__ = __len__ = __getitem__


def variables() -> dict[str, object]:
    """What Salt gives the state modules while one state runs."""
    low = _call.settings.get("low", {})
    environment = low.get("saltenv") or low.get("__env__") or _call.settings.get("saltenv", "base")
    return {
        "__env__": environment,
        "__instance_id__": "hostctl",
        "__low__": low,
        "__lowstate__": Lowstate(),
        "__running__": Running(),
        "__user__": _tables.options.get("user") or (getpass.getuser() if low else None),
    }


@functools.cache
def parameters_of(function: Function) -> tuple[dict[str, bool], bool]:
    """Whether each named parameter is required, and whether there is a `**kwargs`."""
    found = inspect.signature(function).parameters.values()
    named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = {each.name: each.default is each.empty for each in named}
    return required, any(each.kind == each.VAR_KEYWORD for each in found)


def check_arguments(function: Function, keywords: dict[str, Any], later: Sequence[str]) -> None:
    parameters, takes_any = parameters_of(function)
    for name, is_required in parameters.items():
        if is_required and name not in keywords and name not in later:
            raise Error(f"it needs the argument '{name}'")
    for name in keywords:
        if name not in parameters and not takes_any:
            raise Error(f"it has no argument '{name}'")


def call(loader: Loader, name: str, function: Function, keywords: dict[str, Any]) -> dict[str, Any]:
    module, low = name.partition(".")[0], _call.settings["low"]
    parameters, takes_any = parameters_of(function)
    keywords = {key: low[key] for key in parameters if key in low} | keywords
    if "changed" in _call.settings:
        reaction = {"sfun": keywords.pop("sfun"), "__reqs__": {"watch": _call.settings["changed"]}}
        keywords |= {key: each for key, each in reaction.items() if takes_any or key in parameters}
    check_arguments(function, keywords, ())
    if module not in initialised and (start := loader.find(f"{module}.mod_init")) and start(low):
        initialised.add(module)
    required = [keywords.pop(key) for key in leading(function)]
    was_test, _tables.options["test"] = _tables.options.get("test"), _call.settings["test"]
    _tables.context["runas"] = low.get("runas")
    if low.get("umask") is not None:
        os.umask(int(str(low["umask"]), 8))
    try:
        return checked(function(*required, **keywords))
    finally:
        _tables.options["test"] = was_test
        _tables.context.pop("runas", None)


@functools.cache
def leading(function: Function) -> list[str]:
    """The parameters that Salt passes by position, which some decorators rely on."""
    found = inspect.signature(function).parameters.values()
    return [
        each.name
        for each in found
        if each.kind < each.VAR_POSITIONAL and each.default is each.empty
    ]


def checked(result: Any) -> dict[str, Any]:
    if not isinstance(result, dict) or not isinstance(result.get("changes"), dict):
        raise Error("the state function must give a map, with a map of 'changes' in it")
    if missing := [key for key in ("name", "result", "comment") if key not in result]:
        raise Error(f"the state function's result lacks '{missing[0]}'")
    result = dict(result, result=None if result["result"] is None else bool(result["result"]))
    if isinstance(result["comment"], list):
        result["comment"] = "\n".join(map(str, result["comment"]))
    # Salt shows each of these as a state of its own. Here they count towards the one that ran them.
    for index, part in enumerate(map(checked, result.pop("sub_state_run", ()))):
        result["comment"] = f"{result['comment']}\n{part['comment']}".strip()
        result["changes"] |= (
            {f"{index}: {part['name']}": part["changes"]} if part["changes"] else {}
        )
        if part["result"] is not True and result["result"] is not False:
            result["result"] = part["result"]
    return dict(result)
