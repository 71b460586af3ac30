"""Runs someone's Python, and turns its result, its log and its exceptions into the contract's."""

import dis
import io
import logging
import random
import re
import sys
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

from componentize_py_types import Err
from wit_world.imports import types

from . import Error, _host

# Their messages name types, variables and keys. Others, such as ValueError's, quote values.
SAFE_TO_QUOTE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    Error,
    ImportError,
    IndexError,
    KeyError,
    NameError,
    RecursionError,
    TypeError,
)

# Says where a line of a file is, or nothing if the file is not the author's.
Locate = Callable[[str, int], Any]

# False while the plugin is being built.
has_started = False
# Salt would not have failed there, so catching one of these must not lead to a result.
refusals: list[Error] = []
# Each copy of the grains that someone's code has been given.
grain_copies: list[dict[Any, Any]] = []


def variables(source: str, names: dict[str, str]) -> dict[str, object]:
    """Each of `names` that the source mentions, with its table. The rest are never fetched."""
    if "random" in source:
        # The seed would otherwise be the one from the day the plugin was built.
        random.seed()
    used = {name: table for name, table in names.items() if re.search(rf"\b{name}\b", source)}
    tables = {table: _host.table(table) for table in set(used.values())}
    grain_copies.extend(copy for table, copy in tables.items() if table == "grains")
    return {name: tables[table] for name, table in used.items()}


def refresh_grains() -> None:
    for copy in grain_copies:
        copy.clear()
        copy.update(_host.table("grains"))


def declined(module: dict[str, Any]) -> str | None:
    """Why its `__virtual__` will not have the module loaded, if it will not."""
    verdict = module.get("__virtual__", lambda: True)()
    verdict, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
    module["__loads_as__"] = verdict if isinstance(verdict, str) else module.get("__virtualname__")
    return None if verdict else f"its __virtual__ declines: {''.join(map(str, reasons[:1]))}"


class Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.found: list[Any] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.found.append(
            types.Diagnostic(f"log.{record.levelname.lower()}: {record.getMessage()}", None, [])
        )


def run(work: Callable[[], object], locate: Locate) -> Any:
    global has_started
    has_started = True
    sys.argv = ["hostctl"]
    warnings = Warnings()
    logging.getLogger().addHandler(warnings)
    try:
        output = work()
        if refusals:
            raise refusals[0]
        output = output.getvalue() if isinstance(output, io.StringIO) else output
        if isinstance(output, str):
            document = types.Document_Text(output)
        else:
            document = types.Document_Structured(_host.pack(output))
    except BaseException as error:
        raise Err(explain(error, locate)) from None
    return types.Rendered(document, warnings.found, [], [], None)


def frames(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next


def explain(error: BaseException, locate: Locate) -> Any:
    steps = list(frames(error.__traceback__))[::-1]
    places = [locate(step.tb_frame.f_code.co_filename, step.tb_lineno) for step in steps]
    instruction = steps[0].tb_frame.f_code.co_code[steps[0].tb_lasti]
    by_author = places[0] and dis.opname[instruction] == "RAISE_VARARGS"
    message, advice = type(error).__name__, None
    if isinstance(error, Error):
        message, advice, places = str(error), error.help, error.trace + places
    elif isinstance(error, SyntaxError):
        message += f": {error.msg}"
        places.insert(0, locate(error.filename or "", error.lineno or 0))
    elif isinstance(error, OSError) and error.strerror:
        message += f": {error.strerror}"
        advice = "Python in the sandbox has no network or processes"
    elif by_author or isinstance(error, SAFE_TO_QUOTE):
        message += f": {error}"
    # A plugin's own source is in no root, so its line can only go in the message.
    named = [place for place in places if isinstance(place, str)]
    message += f" (in {named[0]})" if named else ""
    return types.Diagnostic(
        message, advice, [place for place in places if place and place not in named]
    )
