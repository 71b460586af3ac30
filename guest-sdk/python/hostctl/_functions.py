"""`__salt__`: Salt's execution functions, which the host looks up and runs."""

from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import functions

from . import _host, _run

Function = Callable[..., Any]


def ask(function: Function, *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Err as failure:
        error = _host.error_of(failure.value.diagnostic)
        if failure.value.is_refusal:
            _run.refusals.append(error)
        raise error from None


class Functions:
    def __init__(self, context: dict[str, object]) -> None:
        self.context = context

    def __contains__(self, name: str) -> bool:
        return bool(ask(functions.exists, name))

    def __getitem__(self, name: str) -> Function:
        def call(*arguments: object, **keywords: object) -> Any:
            packed = map(_host.pack, (arguments, keywords, self.context))
            returned = ask(functions.call, name, *packed)
            if returned.arguments is not None:
                # Functions such as defaults.merge change the map that they are given.
                for given, after in zip(arguments, _host.unpack(returned.arguments), strict=True):
                    if isinstance(given, dict) and given != after:
                        given.clear()
                        given.update(after)
            elif name.startswith("grains."):
                _run.refresh_grains()
            return _host.unpack(returned.value)

        return call

    def get(self, name: str, default: Function | None = None) -> Function | None:
        return self[name] if name in self else default
