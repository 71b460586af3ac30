"""The call that the host has made, and what the sandbox has refused in it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn


class Refusal(BaseException):
    """A grant or a feature is missing. Salt would have gone on, so catching this must not lead to
    a result: the call fails all the same."""

    def __init__(self, message: str, help: str | None = None, trace: Any = ()) -> None:
        super().__init__(message)
        self.help, self.trace = help, list(trace)


# How many calls have begun. There is none while the plugin is being built.
count = 0
# The function that the host has called, if any, and the request's settings and template variables.
function = ""
settings: dict[str, Any] = {}
context: dict[str, Any] = {}
refusals: list[Refusal] = []
warnings: list[Any] = []
# How often the machine has been asked, which tells whether an answer depended on it.
questions = 0
# What is to be done as each call begins.
preparations: list[Callable[[], object]] = []


def begin(new_settings: dict[str, Any], new_context: dict[str, Any]) -> None:
    global count, function, settings, context
    count, function, settings, context = count + 1, "", new_settings, new_context
    refusals.clear()
    warnings.clear()
    for prepare in preparations:
        prepare()


def is_run() -> bool:
    """Whether the call is for a state or for the operator, and so has the whole target."""
    return bool(settings.get("is_run"))


def insist(refusal: Refusal) -> NoReturn:
    if not count:
        # Some libraries try a feature as they are imported.
        raise OSError(str(refusal))
    refusals.append(refusal)
    raise refusal from None


def refuse(what: str, help: str | None = None) -> NoReturn:
    insist(Refusal(f"Python in the sandbox {what}", help))


@contextlib.contextmanager
def tentatively() -> Iterator[list[Refusal]]:
    """Ends the block at a refusal, which goes in the list and does not fail the call."""
    start = len(refusals)
    found: list[Refusal] = []
    try:
        yield found
    except Refusal:
        pass
    finally:
        found += refusals[start:]
        del refusals[start:]
