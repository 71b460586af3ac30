"""The `py` renderer: `#!py` files, and calls from templates to the tree's `_modules`."""

from typing import Any

import library  # noqa: F401
from hostctl import Error, _host, _run
from modules import DUNDERS, TreeFunctions
from wit_world.imports import types

INPUT = "<input>"


def render(source: str, context: dict[str, Any]) -> object:
    functions = TreeFunctions(context)
    tables = _run.variables(source, {**DUNDERS, **{name: name for name in DUNDERS.values()}})
    names: dict[str, Any] = {
        "__name__": "template",
        "__env__": context.get("saltenv", "base"),
        "__sls__": context.get("sls", ""),
        "__salt__": functions,
        "salt": functions,
        **tables,
        **context,
    }
    exec(compile(source, INPUT, "exec"), names)
    if not callable(names.get("run")):
        raise Error("a Python file must define run()")
    return names["run"]()


def answer(call: dict[str, Any], context: dict[str, Any]) -> dict[str, object]:
    """A call without arguments asks whether the function exists. If not, there is no result."""
    function = TreeFunctions(context).find(call["name"], call["files"])
    if function is None:
        return {}
    return {
        "result": function(*call["arguments"], **call["keywords"]) if "arguments" in call else True
    }


def locate(file: str, line: int) -> Any:
    if file.startswith("_modules/"):
        return types.Place_InFile(types.FileLine(file, line))
    return types.Place_InputLine(line) if file == INPUT else None


class HostctlExport:
    """Takes the place of the SDK's own export, to put a tree's lines in its errors."""

    def render(self, request: Any) -> Any:
        context = _host.unpack(request.context)
        call = context.pop("__call__", None)
        if request.arguments == "--call" and call:
            return _run.run(lambda: answer(call, context), locate)
        return _run.run(lambda: render(_host.content(request.input), context), locate)
