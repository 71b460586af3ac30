"""Adapts libraries as they are imported, and names those that need C."""

import dis
import importlib.machinery
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import _call, _mounts

Adapter = Callable[[Any], object]

# Salt installs these, or its Python has them, so code that looks for one would find it there.
COMES_WITH_SALT = """
    Cryptodome OpenSSL _ctypes _curses aiohttp cffi cryptography curses psutil readline setproctitle
    syslog timelib zmq
"""
needs_c = set(COMES_WITH_SALT.split())
# Each of those that a library has asked for, in order.
missed: list[str] = []
# By a file's path in the library, without its suffix.
adapters: dict[str, Adapter] = {}


def adapts(*paths: str) -> Callable[[Adapter], Adapter]:
    def register(adapter: Adapter) -> Adapter:
        adapters.update(dict.fromkeys(paths, adapter))
        return adapter

    return register


def refuse_c(name: str) -> None:
    _call.refuse(f"cannot import '{name}', which needs C")


class MissingLibraries:
    """The last place that an import looks. A library may have its own way round."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in needs_c:
            if _mounts.is_authors(_mounts.caller()):
                refuse_c(name)
            missed.append(name)
            raise ModuleNotFoundError(f"'{name}' needs C, which the sandbox cannot run", name=name)


def imported_by(function: Any, seen: set[Any]) -> Iterator[str]:
    """The modules that a function imports, with the author's other functions that it names."""
    waiting = [function.__code__]
    while waiting:
        code = waiting.pop()
        waiting += [each for each in code.co_consts if isinstance(each, types.CodeType)]
        yield from (at.argval for at in dis.get_instructions(code) if at.opname == "IMPORT_NAME")
        for other in map(function.__globals__.get, code.co_names):
            if is_authors(other) and other not in seen:
                seen.add(other)
                yield from imported_by(other, seen)


def is_authors(function: object) -> bool:
    return isinstance(function, types.FunctionType) and _mounts.is_authors(
        function.__code__.co_filename
    )


def check_imports(function: object) -> None:
    """Refuses a function that would import a library in C halfway through its work."""
    for name in imported_by(function, {function}) if is_authors(function) else ():
        if (top := name.partition(".")[0]) in needs_c or top == "ctypes":
            refuse_c(top)


def adapt(module: Any, file: str) -> None:
    path = file.removeprefix(f"{_mounts.STANDARD}/").removeprefix(f"{_mounts.PACKAGES}/")
    if adapter := adapters.get(path.rpartition(".")[0]):
        adapter(module)


def install() -> None:
    loader: Any = importlib.machinery.SourcelessFileLoader.__bases__[1]
    execute = loader.exec_module

    def exec_module(self: Any, module: Any) -> None:
        execute(self, module)
        adapt(module, self.path)

    loader.exec_module = exec_module
    finder: Any = MissingLibraries
    sys.meta_path.append(finder)
