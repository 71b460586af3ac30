"""`os.environ`, which is that of the machine's programs."""

import os
from collections.abc import Iterator, MutableMapping
from typing import Any

from wit_world.imports import system

from .. import _call, _host
from .machine import identity, in_os, is_incidental, perform, process

# These look a variable up for their caller.
GO_BETWEENS = ("_collections_abc", "collections", "getpass", "os", "pathlib", "posixpath", "shutil")


def current() -> dict[bytes, bytes]:
    if process.variables is None:
        process.variables = dict(perform(system.variables))
    _call.questions += 1
    return process.variables


def look_up(name: bytes) -> bytes | None:
    if _call.is_run() or process.variables is not None:
        return current().get(name)
    if name == b"PATH":
        # A search for a program needs only `probes`, and must not find less than Salt's would.
        return bytes(identity().search_path)
    if is_incidental(*GO_BETWEENS):
        return None
    # The function has the same grant, and can be answered from fixtures.
    value = _host.call("environ.get", os.fsdecode(name), False)
    return None if value is False else os.fsencode(str(value))


@in_os()
def putenv(name: Any, value: Any) -> None:
    name, value = os.fsencode(name), os.fsencode(value)
    if not name or b"=" in name or b"\0" in name + value:
        raise ValueError("illegal environment variable")
    if _call.count:
        perform(system.set_variable, name, value)
    process.variables = None


@in_os()
def unsetenv(name: Any) -> None:
    perform(system.set_variable, os.fsencode(name), None)
    process.variables = None


class RawVariables(MutableMapping[Any, Any]):
    @staticmethod
    def decode(raw: bytes) -> Any:
        return raw

    def __getitem__(self, name: Any) -> Any:
        if (value := look_up(os.fsencode(name))) is None:
            raise KeyError(name)
        return self.decode(value)

    def __setitem__(self, name: Any, value: Any) -> None:
        putenv(name, value)

    def __delitem__(self, name: Any) -> None:
        self[name]
        unsetenv(name)

    def __iter__(self) -> Iterator[Any]:
        is_hidden = is_incidental(*GO_BETWEENS)
        return iter([] if is_hidden else [self.decode(name) for name in current()])

    def __len__(self) -> int:
        return len(list(self.__iter__()))

    def __or__(self, other: Any) -> dict[Any, Any]:
        return {**self, **other}

    def copy(self) -> dict[Any, Any]:
        return dict(self)


class Variables(RawVariables):
    @staticmethod
    def decode(raw: bytes) -> Any:
        return os.fsdecode(raw)
