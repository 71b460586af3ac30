"""Turns exceptions and log records into the contract's diagnostics."""

import dis
import logging
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from wit_world.imports import types

from . import Error, _call, _mounts

# The name that a `#!py` file is compiled under.
INPUT = "<input>"

# Their messages name types, variables and keys. Others, such as ValueError's, quote values.
safe_to_quote: tuple[type[BaseException], ...] = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    ImportError,
    IndexError,
    KeyError,
    NameError,
    RecursionError,
    TypeError,
)


def locate(file: str, line: int) -> Any:
    """A place in the root. Other code of the author's is in no root, so its place is a text."""
    if file.startswith(f"{_mounts.TREE}/"):
        return types.Place_InFile(types.FileLine(file.split("/", 4)[4], line))
    if file.startswith((f"{_mounts.PLUGIN}/", f"{_mounts.CODE}/")):
        return f"{file.split('/', 3)[3]}:{line}"
    return types.Place_InputLine(line) if file == INPUT else None


def frames(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next


def has_written_message(step: TracebackType) -> bool:
    """Whether the exception comes from a `raise` in the author's code or in Salt's."""
    code = step.tb_frame.f_code
    is_known = _mounts.is_authors(code.co_filename) or code.co_filename.startswith(
        f"{_mounts.PACKAGES}/salt"
    )
    return is_known and dis.opname[code.co_code[step.tb_lasti]] == "RAISE_VARARGS"


def explain(error: BaseException, doing: str = "") -> Any:
    steps = list(frames(error.__traceback__))[::-1]
    lines = [(step.tb_frame.f_code.co_filename, step.tb_lineno) for step in steps]
    places = [locate(*line) for line in lines]
    message, advice = type(error).__name__, None
    if isinstance(error, Error | _call.Refusal):
        message, advice, places = str(error), error.help, error.trace + places
    elif isinstance(error, SyntaxError):
        message += f": {error.msg}"
        places.insert(0, locate(error.filename or "", error.lineno or 0))
    elif isinstance(error, OSError) and error.strerror:
        message += f": {error.strerror}" + (f": {error.filename!r}" if error.filename else "")
    elif isinstance(error, safe_to_quote) or (steps and has_written_message(steps[0])):
        message += f": {error}"
    if isinstance(error, ModuleNotFoundError) and "needs C" not in message:
        advice = "`hostctl plugin build --python --with PACKAGE` adds a pure-Python library"
    named = [place for place in places if isinstance(place, str)]
    if not any(places) and not isinstance(error, _call.Refusal):
        salts = [line for line in lines if line[0].startswith(f"{_mounts.PACKAGES}/salt")]
        named = [f"{file.split('/', 3)[3]}:{line}" for file, line in salts]
    message += f" (in {named[0]})" if named else ""
    trace = [place for place in places if place and place not in named]
    return types.Diagnostic((doing + message).encode(errors="replace").decode(), advice, trace)


class Warnings(logging.Handler):
    """Passes on what the author's code logs. Salt's own logs commands, with their secrets."""

    def emit(self, record: logging.LogRecord) -> None:
        if _mounts.is_authors(record.pathname):
            message = f"log.{record.levelname.lower()}: {record.getMessage()}"
            _call.warnings.append(types.Diagnostic(message, None, []))


def collect_log() -> None:
    logging.root.handlers[:] = [Warnings(logging.WARNING)]
    logging.root.setLevel(logging.WARNING)
