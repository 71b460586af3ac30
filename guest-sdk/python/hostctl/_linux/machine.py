"""Calls the contract's `system`, and keeps what a process has of its own: its folder and umask."""

import inspect
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from componentize_py_types import Err
from wit_world.imports import system

from .. import _call, _host, _mounts
from .errors import error

F = TypeVar("F", bound=Callable[..., Any])

# What takes the place of the members of `os`, by name.
OS_MEMBERS: dict[str, Any] = {}
BLANK = system.ProcessIdentity(0, 0, 0, [], 0o022, b"/", b"", ["Linux", "", "", "", ""], 1)


def unbound(member: Any) -> Any:
    """Code keeps built-in functions in classes, where one in Python would become a method."""
    return staticmethod(member) if inspect.isfunction(member) else member


def in_os(*aliases: str) -> Callable[[F], F]:
    """Makes a function a member of `os`, under its own name or else under these."""

    def register(function: F) -> F:
        OS_MEMBERS.update(dict.fromkeys(aliases or [function.__name__], function))
        return function

    return register


@dataclass
class Process:
    """What this call has changed or learnt. The next starts afresh, as does each state in Salt."""

    directory: bytes | None = None
    umask: int | None = None
    identity: Any = None
    variables: dict[bytes, bytes] | None = None


process = Process()
_call.preparations.append(lambda: vars(process).update(vars(Process())))


def perform(operation: Callable[..., Any], *arguments: object, about: object = None) -> Any:
    """`about` is the path that an error is to name."""
    if not _call.count:
        raise error("ENOENT", about)
    _call.questions += 1
    try:
        return operation(*arguments)
    except Err as raised:
        failure = raised.value
    if isinstance(failure, system.Error_Refused):
        _call.insist(_host.refusal_of(failure.value))
    number, message = failure.value.number, failure.value.message
    raise OSError(number or None, message, *[about] * (about is not None))


def unsigned(number: Any) -> int:
    """Checks a number for the host. One of the wrong type or size would crash the bindings."""
    if not 0 <= operator.index(number) < 1 << 32:
        raise OverflowError("the number is out of range")
    return operator.index(number)


def identity() -> Any:
    if not _call.count:
        return BLANK
    _call.questions += 1
    process.identity = process.identity or perform(system.identity)
    return process.identity


def is_incidental(*passed_over: str) -> bool:
    """Whether a library asks for its own purposes, in a render. It is then told nothing, and needs
    no grant. What the author's code or a module of Salt's asks can change a result."""
    if _call.is_run():
        return False
    file = _mounts.caller(passed_over)
    modules = tuple(f"{_mounts.PACKAGES}/salt{part}/" for part in ("/modules", "/states", "ext"))
    return not _call.count or not (_mounts.is_authors(file) or file.startswith(modules))


@in_os()
def getcwdb() -> bytes:
    if process.directory is None and is_incidental("os", "pathlib", "posixpath"):
        return b"/"
    return process.directory or bytes(identity().directory)


@in_os()
def getcwd() -> str:
    return os.fsdecode(getcwdb())


@in_os()
def umask(mask: int) -> int:
    old = process.umask
    if old is None:
        old = BLANK.umask if is_incidental() else identity().umask
    process.umask = mask
    return int(old)


@in_os()
def uname() -> os.uname_result:
    return os.uname_result(identity().uname)


@in_os("cpu_count", "process_cpu_count")
def cpu_count() -> int:
    return int(identity().cpus)


@in_os()
def getpid() -> int:
    # Libraries ask in order to notice a fork. This number is past any that Linux gives.
    return int(identity().pid) if _call.is_run() else 2**22 + 1


def accounts(database: str, key: object = None) -> list[list[str]]:
    """The fields of each entry, as `getent` has them."""
    if not _call.count:
        return {"passwd": [["root", "x", "0", "0", "", "/root", "/bin/sh"]]}.get(database, [])
    lines = perform(system.accounts, database, None if key is None else str(key))
    return [
        line.split() if database in ("hosts", "services") else line.split(":") for line in lines
    ]


def entry(database: str, key: object, kind: type) -> list[str]:
    """One account, by its name if `kind` is str, and by its id if it is int."""
    if not isinstance(key, kind):
        raise TypeError(f"the key must be {kind.__name__}, not {type(key).__name__}")
    # `getent` takes any number for an id, and a user may be named with digits alone.
    is_plain = kind is int or not str(key).isdigit()
    for fields in accounts(database, key if is_plain and key != "" else None):
        if fields[0 if kind is str else 2] == str(key):
            return fields
    raise KeyError(f"{database} has no entry {key!r}")
