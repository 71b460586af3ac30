"""Stands in for Python's view of the machine.

In the sandbox every file would seem to be missing and every variable unset, which would quietly
change a result. So these questions go to Salt's functions, which need a grant, or are refused.
"""

import builtins
import io
import linecache
import os
import sys
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, NoReturn

from . import Error, _functions, _run

FILE_FUNCTIONS = {
    builtins: "open",
    io: "open",
    os: "access listdir lstat open readlink scandir stat",
}


def refuse(what: str) -> NoReturn:
    error = Error(f"Python in the sandbox has no {what}", "`__salt__` has what a grant allows")
    _run.refusals.append(error)
    raise error


def ask(name: str, *arguments: object) -> Any:
    return _functions.Functions({})[name](*arguments)


def replace(module: object, name: str, replacement: Callable[..., object]) -> None:
    """Imports still read real files while the plugin is built."""
    original = getattr(module, name)

    def either(*arguments: object, **keywords: object) -> object:
        return replacement(*arguments) if _run.has_started else original(*arguments, **keywords)

    setattr(module, name, either)


class Environment(MutableMapping[str, str]):
    """The standard library's own look at a variable, such as LANG, finds none."""

    def __getitem__(self, name: str) -> str:
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals["__name__"] in ("os", "collections.abc"):
            caller = caller.f_back
        is_standard = caller.f_globals["__name__"].split(".")[0] in sys.stdlib_module_names
        value = ask("environ.get", name, False) if _run.has_started and not is_standard else False
        if value is False:
            raise KeyError(name)
        return str(value)

    def __iter__(self) -> Iterator[str]:
        return refuse("list of environment variables") if _run.has_started else iter(())

    def __len__(self) -> int:
        return len(list(self.__iter__()))

    def __setitem__(self, name: str, value: str) -> None:
        refuse("environment to change")

    def __delitem__(self, name: str) -> None:
        refuse("environment to change")


def install() -> None:
    for module, names in FILE_FUNCTIONS.items():
        for name in names.split():
            replace(module, name, lambda *_: refuse("files"))
    replace(os.path, "isfile", lambda path: ask("file.file_exists", os.fspath(path)))
    replace(os.path, "isdir", lambda path: ask("file.directory_exists", os.fspath(path)))
    replace(os.path, "exists", lambda path: os.path.isfile(path) or os.path.isdir(path))
    # Tracebacks and warnings look for source files.
    replace(linecache, "updatecache", lambda *_: [])
    replace(linecache, "checkcache", lambda *_: None)
    vars(os)["environ"] = Environment()
