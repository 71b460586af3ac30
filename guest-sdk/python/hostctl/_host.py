"""Calls to the host, in Python's own types."""

from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import functions, services, types

from . import Error, _call, _cbor

# What a failure of the host's is raised as. With Salt, it is a CommandExecutionError too.
error_class: Any = Error


def pack(value: object, is_lenient: bool = False) -> Any:
    return types.Data_Cbor(_cbor.encode(value, is_lenient))


def unpack(data: Any) -> Any:
    return _cbor.decode(data.value)


def content(document: Any) -> Any:
    return document.value if isinstance(document, types.Document_Text) else unpack(document.value)


def refusal_of(diagnostic: Any) -> _call.Refusal:
    return _call.Refusal(diagnostic.message, diagnostic.help, diagnostic.trace)


def ask(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls an import that fails with a text, a diagnostic, or a function's failure."""
    try:
        return function(*arguments)
    except Err as raised:
        failure = raised.value
    if isinstance(failure, str):
        raise error_class(failure)
    diagnostic = getattr(failure, "diagnostic", failure)
    if getattr(failure, "is_refusal", False):
        _call.insist(refusal_of(diagnostic))
    error = error_class(diagnostic.message, diagnostic.help)
    error.trace = diagnostic.trace
    raise error


def call(function: str, *arguments: object) -> Any:
    return unpack(ask(functions.call, function, pack(arguments), pack({}), pack({})).value)


def render(pipeline: str, environment: str | None, text: str, context: dict[str, object]) -> Any:
    source = services.Source_Text(text)
    return content(ask(services.render, pipeline, environment, source, pack(context)))
