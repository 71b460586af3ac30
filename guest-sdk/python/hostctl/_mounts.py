"""The read-only folders that Python has without a grant: its library, and the render's own root."""

import posixpath
import sys
import urllib.parse
import zlib
from collections.abc import Callable
from typing import Protocol

from componentize_py_types import Err
from wit_world.imports import files

from . import _call

TOP = "/.hostctl"
STANDARD = f"{TOP}/stdlib"
PACKAGES = f"{TOP}/site-packages"
# The plugin's own source, and the site's code for an external pillar.
PLUGIN = f"{TOP}/plugin"
CODE = f"{TOP}/code"
TREE = f"{TOP}/tree"


class Mount(Protocol):
    def read(self, path: str) -> bytes | None:
        """A file's content."""

    def names(self, path: str) -> list[str] | None:
        """The names in a folder."""


class Archive:
    """Files in memory. `unpack` gives a file's content from what is kept."""

    def __init__(self, kept: dict[str, bytes], unpack: Callable[[bytes], bytes] = zlib.decompress):
        self.kept, self.unpack = kept, unpack
        self.folders: dict[str, dict[str, None]] = {"": {}}
        for path in sorted(kept):
            while path:
                path, name = posixpath.split(path)
                self.folders.setdefault(path, {})[name] = None

    def read(self, path: str) -> bytes | None:
        return self.unpack(self.kept[path]) if path in self.kept else None

    def names(self, path: str) -> list[str] | None:
        return list(self.folders[path]) if path in self.folders else None


class Environment:
    """One environment of the render's root, or one directory that an external pillar is granted."""

    def __init__(self, name: str) -> None:
        self.name = name

    def ask(self, function: Callable[[str, str], object], path: str) -> object:
        try:
            return function(self.name, path)
        except Err as failure:
            _call.insist(_call.Refusal(failure.value))

    def read(self, path: str) -> bytes | None:
        content = self.ask(files.read, path) if path else None
        return content if isinstance(content, bytes) else None

    def entries(self, prefix: str) -> dict[str, str]:
        """Each path that starts with `prefix`, with the name of its kind."""
        found = self.ask(files.entries, prefix)
        assert isinstance(found, list)
        return {path: kind.name for path, kind in found}

    def names(self, path: str) -> list[str] | None:
        prefix, entries = f"{path}/".lstrip("/"), self.entries(path)
        inside = (each.removeprefix(prefix) for each in entries if each.startswith(prefix))
        names = list({each.partition("/")[0]: None for each in inside if each})
        return names if names or not path or "FOLDER" in entries.get(path, "") else None


mounts: dict[str, Mount] = {}


def tree(environment: str) -> str:
    """Where an environment of the render's root is."""
    return f"{TREE}/{urllib.parse.quote(environment, safe='')}"


def locate(path: str) -> tuple[Mount, str] | None:
    """The mount that has an absolute path, and the path within it."""
    path = posixpath.normpath(path)
    if path.startswith(f"{TREE}/"):
        name, _, inside = path.removeprefix(f"{TREE}/").partition("/")
        return Environment(urllib.parse.unquote(name)), inside
    for top, mount in mounts.items():
        if f"{path}/".startswith(f"{top}/"):
            return mount, path[len(top) + 1 :]
    if f"{path}/".startswith(f"{TOP}/"):
        return Archive({}), "" if path in (TOP, TREE) else path
    return None


def is_authors(file: str) -> bool:
    """Whether the site or a plugin's author wrote this file, and not a library's."""
    return not file.startswith((STANDARD, PACKAGES, "<frozen", *BUILD_FOLDERS))


def caller(passed_over: tuple[str, ...] = ()) -> str:
    """The file whose code has called the SDK, by way of any modules that are `passed_over`."""
    frame = sys._getframe(1)
    passed_over += ("hostctl", "importlib", "_frozen_importlib", "_frozen_importlib_external")
    while frame.f_back and str(frame.f_globals.get("__name__")).split(".")[0] in passed_over:
        frame = frame.f_back
    return frame.f_code.co_filename


# Where the modules that were imported before the library was mounted came from.
BUILD_FOLDERS = tuple(f"{folder}/" for folder in sys.path if folder.startswith("/"))
