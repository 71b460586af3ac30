"""Puts the managed machine behind Python's own files, processes, sockets and accounts.

WASI would show an empty machine, which would quietly change a result. So each of these goes to the
contract's `system`, where it needs a grant, or is refused by name.
"""

import builtins
import importlib
import io
import os
import sys
import types
from typing import Any

from .. import _call
from . import descriptors, environment, errors, machine, paths, processes, runtime, web

# The functions of `posix` that do not depend on the machine.
PORTABLE = ("device_encoding", "fspath", "get_terminal_size", "times", "urandom")
# Linux has these too, and some libraries import them by name.
UNSUPPORTED = "chroot dup dup2 execvp execvpe getloadavg getlogin getppid openpty waitpid".split()
STAND_INS = """
    _bz2 _lzma _multiprocessing _socket ctypes fcntl grp mmap pwd resource select spwd ssl termios
""".split()
# These took what they need from the modules above as they were imported.
IMPORTED_AGAIN = "asyncio concurrent random selectors shutil socket subprocess tempfile".split()


def refusing(name: str) -> Any:
    return lambda *_, **__: _call.refuse(f"has no os.{name}")


def install() -> None:
    errors.install()
    posix = sys.modules["posix"]
    members: dict[str, Any] = {
        name: refusing(name)
        for name, each in vars(posix).items()
        if isinstance(each, types.BuiltinFunctionType) and name[0] != "_" and name not in PORTABLE
    }
    members |= {name: refusing(name) for name in UNSUPPORTED}
    members |= machine.OS_MEMBERS | descriptors.FLAGS | {"strerror": errors.describe}
    members = {name: machine.unbound(each) for name, each in members.items()}
    stand_ins = {name: importlib.import_module(f"{__name__}.modules.{name}") for name in STAND_INS}
    stream = importlib.import_module("_pyio")
    # Without its part in C, `stat` has Linux's numbers.
    vars(sys)["modules"]["_stat"] = None
    importlib.reload(sys.modules["stat"])

    for module in (posix, os):
        vars(module).update(members)
        for absent in ("copy_file_range", "posix_fadvise", "posix_fallocate", "sendfile"):
            vars(module).pop(absent, None)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_effective_ids):
        supported.clear()
    os.supports_follow_symlinks.update(members[name] for name in ("chown", "stat", "utime"))
    vars(os).update(environ=environment.Variables(), environb=environment.RawVariables())
    vars(os.path).update(paths.PATH_MEMBERS)

    buffers = ("BufferedRandom", "BufferedReader", "BufferedWriter", "TextIOWrapper")
    vars(stream).update({name: getattr(io, name) for name in buffers})
    vars(stream)["text_encoding"] = lambda encoding, *_: encoding or "utf-8"
    opener = stream.open
    vars(builtins)["open"] = opener
    for module in (io, sys.modules["_io"]):
        vars(module).update(open=opener, FileIO=stream.FileIO)
        vars(module)["open_code"] = lambda path: io.BytesIO(paths.content(path))

    for name in list(sys.modules):
        if name.partition(".")[0] in IMPORTED_AGAIN:
            del sys.modules[name]
    sys.modules.update(stand_ins, **{"ctypes.util": stand_ins["ctypes"]})


def forget_machine() -> None:
    """Drops what was learnt during the build, when there was no machine to ask."""
    vars(importlib.import_module("platform"))["_uname_cache"] = None
    vars(importlib.import_module("tempfile")).update(tempdir=None, _name_sequence=None)
    runtime.forget_seed()


__all__ = ["forget_machine", "install", "processes", "runtime", "web"]
