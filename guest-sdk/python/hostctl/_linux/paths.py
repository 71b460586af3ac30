"""The functions of `os` on paths. A path leads into a mount, or else to the machine."""

import contextlib
import os
import stat
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from wit_world.imports import system

from .. import _call, _host, _mounts
from .._imports import adapts
from . import descriptors
from .errors import error
from .machine import OS_MEMBERS, getcwdb, identity, in_os, perform, process, unsigned


def absolute(path: Any, dir_fd: int | None = None) -> bytes:
    raw = os.fsencode(path)
    if dir_fd is not None:
        _call.refuse("cannot take a path from an open directory")
    if b"\0" in raw:
        raise ValueError("embedded null byte")
    if not raw:
        raise error("ENOENT", path)
    return raw if raw.startswith(b"/") else getcwdb().rstrip(b"/") + b"/" + raw


def mounted(path: Any) -> tuple[_mounts.Mount, str] | None:
    return None if isinstance(path, int) else _mounts.locate(os.fsdecode(absolute(path)))


def writable(path: Any, dir_fd: int | None = None) -> bytes:
    if mounted(path):
        raise error("EROFS", path)
    return absolute(path, dir_fd)


def subject(path: Any, dir_fd: int | None, follows_links: bool) -> Any:
    if isinstance(path, int):
        return system.Subject_Open(path)
    return (system.Subject_Path if follows_links else system.Subject_Link)(writable(path, dir_fd))


def like(path: Any, name: bytes) -> Any:
    return name if isinstance(os.fspath(path), bytes) else os.fsdecode(name)


def content(path: str) -> bytes:
    if (place := mounted(path)) and (found := place[0].read(place[1])) is not None:
        return found
    with open(path, "rb") as file:
        return file.read()


@in_os("stat")
def status(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> os.stat_result:
    if isinstance(path, int):
        return descriptors.fstat(path)
    if not (place := mounted(path)):
        found = perform(system.status, subject(path, dir_fd, follow_symlinks), about=path)
        return descriptors.status_from(found)
    (mount, inside), inode = place, zlib.crc32(absolute(path))
    if (file := mount.read(inside)) is not None:
        return descriptors.made_up_status(stat.S_IFREG | 0o444, len(file), inode)
    if mount.names(inside) is None:
        raise error("ENOENT", path)
    return descriptors.made_up_status(stat.S_IFDIR | 0o555, 0, inode)


@in_os()
def lstat(path: Any, *, dir_fd: int | None = None) -> os.stat_result:
    return status(path, dir_fd=dir_fd, follow_symlinks=False)


@in_os()
def listdir(path: Any = ".") -> list[Any]:
    if not (place := mounted(path)):
        return [like(path, name) for name in perform(system.names_in, absolute(path), about=path)]
    if (names := place[0].names(place[1])) is None:
        raise error("ENOTDIR" if place[0].read(place[1]) is not None else "ENOENT", path)
    return [like(path, os.fsencode(name)) for name in names]


class DirEntry(os.PathLike[Any]):
    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)
        self.own_status: os.stat_result | None = None

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        self.own_status = self.own_status or lstat(self.path)
        is_link = stat.S_ISLNK(self.own_status.st_mode)
        return status(self.path) if follow_symlinks and is_link else self.own_status

    def is_kind(self, test: Callable[[int], bool], follow_symlinks: bool) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return test(self.stat(follow_symlinks=follow_symlinks).st_mode)
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self.is_kind(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self.is_kind(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self.is_kind(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino


OS_MEMBERS["DirEntry"] = DirEntry


@in_os("scandir")
class Scan(contextlib.AbstractContextManager["Scan"], Iterator[DirEntry]):
    def __init__(self, path: Any = ".") -> None:
        self.entries = iter([DirEntry(path, name) for name in listdir(path)])

    def __next__(self) -> DirEntry:
        return next(self.entries)

    def __exit__(self, *_: object) -> None:
        self.entries = iter(())

    close = __exit__


@in_os()
def readlink(path: Any, *, dir_fd: int | None = None) -> Any:
    if mounted(path):
        raise error("EINVAL", path)
    return like(path, perform(system.read_link, absolute(path, dir_fd), about=path))


@in_os()
def access(path: Any, mode: int, *, dir_fd: int | None = None, **_: bool) -> bool:
    with contextlib.suppress(OSError):
        if mounted(path):
            return status(path).st_mode & mode == mode
        perform(system.access, absolute(path, dir_fd), mode)
        return True
    return False


class Space(NamedTuple):
    f_bsize: int
    f_frsize: int
    f_blocks: int
    f_bfree: int
    f_bavail: int
    f_files: int
    f_ffree: int
    f_favail: int
    f_flag: int
    f_namemax: int


@in_os()
def statvfs(path: Any) -> Space:
    return Space(*perform(system.space, absolute(path), about=path))


@in_os()
def chdir(path: Any) -> None:
    if not stat.S_ISDIR(status(path).st_mode):
        raise error("ENOTDIR", path)
    process.directory = os.path.realpath(absolute(path))


@contextlib.contextmanager
def creating(path: Any, mode: int) -> Iterator[int]:
    """Gives the mode to ask for. The machine's own umask may take more from it than this call's."""
    mode = unsigned(mode)
    if process.umask is None:
        yield mode
        return
    mode &= ~process.umask
    needs_mending = mode & identity().umask and not os.path.lexists(path)
    yield mode
    if needs_mending:
        chmod(path, mode & 0o7777 | status(path).st_mode & stat.S_ISGID)


@in_os("open")
def open_path(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    if flags & os.O_ACCMODE == os.O_RDONLY and (place := mounted(path)):
        if (found := place[0].read(place[1])) is None:
            raise error("ENOENT" if place[0].names(place[1]) is None else "EISDIR", path)
        return descriptors.open_mounted(found)
    known = system.OpenFlags
    options = [known.READ, known.WRITE, known.READ | known.WRITE][flags & os.O_ACCMODE]
    for flag, option in (
        (os.O_APPEND, known.APPEND),
        (os.O_CREAT, known.CREATE),
        (os.O_EXCL, known.EXCLUSIVE),
        (os.O_TRUNC, known.TRUNCATE),
        (os.O_NOFOLLOW, known.NO_FOLLOW),
    ):
        options |= option if flags & flag else known(0)
    with creating(path, mode if flags & os.O_CREAT else 0) as mode:
        descriptor = perform(system.open, writable(path, dir_fd), options, mode, about=path)
    descriptors.set_blocking(descriptor, not flags & os.O_NONBLOCK)
    return int(descriptor)


@in_os()
def truncate(path: Any, length: int) -> None:
    with open(path, "r+b", closefd=not isinstance(path, int)) as file:
        file.truncate(length)


@in_os()
def mkdir(path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    with creating(path, mode) as mode:
        perform(system.make_directory, writable(path, dir_fd), mode, about=path)


@in_os()
def mknod(path: Any, mode: int = 0o600, device: int = 0, *, dir_fd: int | None = None) -> None:
    with creating(path, mode) as mode:
        perform(system.make_node, writable(path, dir_fd), mode, device, about=path)


@in_os()
def mkfifo(path: Any, mode: int = 0o666, *, dir_fd: int | None = None) -> None:
    mknod(path, mode | stat.S_IFIFO, dir_fd=dir_fd)


# Linux keeps a device's major number in bits 8 to 19 and from 44 on, and its minor in the rest.
OS_MEMBERS["major"] = lambda device: device >> 8 & 0xFFF | device >> 32 & ~0xFFF
OS_MEMBERS["minor"] = lambda device: device & 0xFF | device >> 12 & 0xFFFFFF00
OS_MEMBERS["makedev"] = lambda major, minor: (
    (major & 0xFFF) << 8 | (major & ~0xFFF) << 32 | minor & 0xFF | (minor & ~0xFF) << 12
)


@in_os()
def symlink(src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: Any = None) -> None:
    perform(system.make_link, os.fsencode(src), writable(dst, dir_fd), True, about=dst)


@in_os()
def link(src: Any, dst: Any, *, follow_symlinks: bool = True) -> None:
    perform(system.make_link, writable(src), writable(dst), False, about=src)


@in_os("remove", "unlink")
def remove(path: Any, *, dir_fd: int | None = None) -> None:
    perform(system.remove, writable(path, dir_fd), False, about=path)


@in_os()
def rmdir(path: Any, *, dir_fd: int | None = None) -> None:
    perform(system.remove, writable(path, dir_fd), True, about=path)


@in_os("rename", "replace")
def rename(src: Any, dst: Any) -> None:
    perform(system.rename, writable(src), writable(dst), about=src)


@in_os("chmod", "fchmod")
def chmod(path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    perform(system.set_mode, subject(path, dir_fd, follow_symlinks), unsigned(mode), about=path)


@in_os("chown", "fchown")
def chown(
    path: Any, uid: int, gid: int, *, dir_fd: Any = None, follow_symlinks: bool = True
) -> None:
    owners = [None if each == -1 else unsigned(each) for each in (uid, gid)]
    perform(system.set_owner, subject(path, dir_fd, follow_symlinks), *owners, about=path)


@in_os()
def lchown(path: Any, uid: int, gid: int) -> None:
    chown(path, uid, gid, follow_symlinks=False)


@in_os()
def utime(
    path: Any,
    times: Any = None,
    *,
    ns: Any = None,
    dir_fd: Any = None,
    follow_symlinks: bool = True,
) -> None:
    both = ns or [int(each * 10**9) for each in times or [time.time()] * 2]
    perform(system.set_times, subject(path, dir_fd, follow_symlinks), *both, about=path)


def or_by_function(test: Callable[[Any], bool], *names: str) -> Callable[[Any], bool]:
    """With no grant, Salt's functions still answer for the render's root, and from fixtures."""

    def answer(path: Any) -> bool:
        with _call.tentatively():
            return test(path)
        return any(_host.call(name, os.fsdecode(path)) for name in names)

    return answer


PATH_MEMBERS = {
    "isfile": or_by_function(os.path.isfile, "file.file_exists"),
    "isdir": or_by_function(os.path.isdir, "file.directory_exists"),
    "exists": or_by_function(os.path.exists, "file.file_exists", "file.directory_exists"),
}


@adapts("sqlite3/__init__")
def adapt_sqlite(sqlite: Any) -> None:
    connect = sqlite.connect

    def in_memory(database: Any, *arguments: Any, **keywords: Any) -> Any:
        # SQLite opens its files in C, where there are none.
        if database != ":memory:":
            _call.refuse("cannot open a file with sqlite3")
        return connect(database, *arguments, **keywords)

    sqlite.connect = sqlite.dbapi2.connect = in_memory
