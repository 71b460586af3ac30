"""Calls to the host, in Python's own types."""

from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import minion, services, types

from . import Error, _cbor


def pack(value: object) -> Any:
    return types.Data_Cbor(_cbor.encode(value))


def unpack(data: Any) -> Any:
    return _cbor.decode(data.value)


def content(document: Any) -> Any:
    return document.value if isinstance(document, types.Document_Text) else unpack(document.value)


def error_of(diagnostic: Any) -> Error:
    error = Error(diagnostic.message, diagnostic.help)
    error.trace = diagnostic.trace
    return error


def ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Err as failure:
        refusal = failure.value
        error = Error(refusal) if isinstance(refusal, str) else error_of(refusal)
        raise error from None


def table(name: str) -> dict[Any, Any]:
    found: dict[Any, Any] = unpack(minion.lookup(minion.Table[name.upper()], []))
    return found


def render(pipeline: str, text: str, context: dict[str, object]) -> Any:
    return content(ask(services.render, pipeline, None, services.Source_Text(text), pack(context)))
