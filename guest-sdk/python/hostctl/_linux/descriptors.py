"""The functions of `os` on open files. A descriptor is a handle of the machine's, or else a file
of a mount."""

import io
import itertools
import os
import stat
from typing import Any

from wit_world.imports import system

from .errors import error
from .machine import in_os, perform

FLAGS = {
    **{"O_RDONLY": 0, "O_WRONLY": 1, "O_RDWR": 2, "O_ACCMODE": 3, "O_CREAT": 0o100},
    **{"O_EXCL": 0o200, "O_NOCTTY": 0o400, "O_TRUNC": 0o1000, "O_APPEND": 0o2000},
    **{"O_NONBLOCK": 0o4000, "O_DIRECTORY": 0o200000, "O_NOFOLLOW": 0o400000},
    **{"O_CLOEXEC": 0o2000000, "F_OK": 0, "X_OK": 1, "W_OK": 2, "R_OK": 4},
}
# The most that one call carries.
PIECE = 1 << 20
STANDARD_STREAMS = range(3)

mounted: dict[int, io.BytesIO] = {}
numbers = itertools.count(1 << 30)
non_blocking: set[int] = set()


def open_mounted(content: bytes) -> int:
    mounted[descriptor := next(numbers)] = io.BytesIO(content)
    return descriptor


def number_of(file: Any) -> int:
    return file if isinstance(file, int) else int(file.fileno())


def status_from(found: Any) -> os.stat_result:
    times = {"st_atime": found.accessed, "st_mtime": found.modified, "st_ctime": found.changed}
    more = {"st_blksize": 4096, "st_blocks": found.blocks, "st_rdev": found.special_device}
    named: dict[str, float] = {
        key: each for key, each in more.items() if hasattr(os.stat_result, key)
    }
    for name, nanoseconds in times.items():
        named |= {name: nanoseconds / 1e9, f"{name}_ns": nanoseconds}
    fields = (found.mode, found.inode, found.device, found.links, found.uid, found.gid, found.size)
    return os.stat_result((*fields, *(each // 10**9 for each in times.values())), named)


def made_up_status(mode: int, size: int = 0, inode: int = 0) -> os.stat_result:
    return status_from(system.FileStatus(mode, inode, 0, 1, 0, 0, size, 0, 0, 0, 0, 0))


def is_ready(descriptor: int, to_write: bool, seconds: float | None) -> bool:
    return bool(perform(system.poll, [(descriptor, to_write)], seconds)[0])


@in_os()
def fstat(descriptor: int) -> os.stat_result:
    if descriptor in mounted:
        return made_up_status(stat.S_IFREG | 0o444, len(mounted[descriptor].getbuffer()))
    if descriptor in STANDARD_STREAMS:
        return made_up_status(stat.S_IFIFO | 0o600)
    return status_from(perform(system.status, system.Subject_Open(descriptor)))


@in_os()
def read(descriptor: int, most: int) -> bytes:
    if descriptor in mounted:
        return mounted[descriptor].read(most)
    if descriptor in STANDARD_STREAMS or not most:
        return b""
    if descriptor in non_blocking and not is_ready(descriptor, False, 0.0):
        raise error("EAGAIN")
    return bytes(perform(system.read, descriptor, min(most, PIECE)))


@in_os()
def readinto(descriptor: int, buffer: Any) -> int:
    view = memoryview(buffer).cast("B")
    content = read(descriptor, len(view))
    view[: len(content)] = content
    return len(content)


@in_os()
def write(descriptor: int, content: Any) -> int:
    view = memoryview(content).cast("B")
    if descriptor in STANDARD_STREAMS:
        return len(view)
    written = 0
    # As with the kernel, a write to a file is whole, and one to a pipe may not be.
    for start in range(0, len(view), PIECE):
        written += perform(system.write, descriptor, bytes(view[start : start + PIECE]))
        if written < start + PIECE:
            break
    return written


@in_os()
def lseek(descriptor: int, offset: int, whence: int) -> int:
    if descriptor in mounted:
        return mounted[descriptor].seek(offset, whence)
    return int(perform(system.seek, descriptor, offset, whence))


@in_os()
def close(descriptor: int) -> None:
    non_blocking.discard(descriptor)
    if mounted.pop(descriptor, None) is None and descriptor not in STANDARD_STREAMS:
        perform(system.close, descriptor)


@in_os()
def ftruncate(descriptor: int, length: int) -> None:
    perform(system.set_length, descriptor, length)


@in_os("fsync", "fdatasync")
def fsync(file: Any) -> None:
    perform(system.sync, number_of(file))


@in_os()
def pipe() -> tuple[int, int]:
    source, sink = perform(system.pipe)
    return source, sink


@in_os("isatty", "get_inheritable")
def isatty(descriptor: int) -> bool:
    return False


@in_os()
def set_inheritable(descriptor: int, is_inheritable: bool) -> None:
    """A program is given its three streams, and never another descriptor."""


@in_os()
def get_blocking(descriptor: int) -> bool:
    return descriptor not in non_blocking


@in_os()
def set_blocking(descriptor: int, is_blocking: bool) -> None:
    (non_blocking.discard if is_blocking else non_blocking.add)(descriptor)
