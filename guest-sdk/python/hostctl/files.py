"""The render's root: for an external pillar, the directories that it was granted."""

from wit_world.imports import files

from . import _host


def read(path: str, directory: str | None = None) -> bytes | None:
    """A file's content, or `None` if there is no such file. The default directory is the first."""
    content: bytes | None = _host.ask(files.read, directory, path)
    return content


def paths(prefix: str = "", directory: str | None = None) -> list[str]:
    """The sorted paths of all files that start with `prefix`."""
    return list(_host.ask(files.paths, directory, prefix))
