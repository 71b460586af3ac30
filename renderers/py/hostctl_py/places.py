"""Finds the files that may load under a module's name, in the site's code and in Salt's."""

import functools
import glob
import importlib.metadata
import os
import re
import sys
from collections.abc import Callable, Iterator

from hostctl import _call, _mounts, _snapshot, _tables
from hostctl._loader import stem_of

DECLARED = re.compile(r"^\s*__virtual(?:name|_aliases)__\s*=.*", re.MULTILINE)
VIRTUAL = re.compile(r"^def __virtual__.*(?:\n(?:[ \t#].*|\r)?)*", re.MULTILINE)
# Salt's modules for other systems only decline on Linux, and would slow each search.
NOT_FOR_LINUX = re.compile(
    r"^(aix|darwin|mac|pw_|smartos|smf_|win|zone(adm|cfg)$)|^(pkg(in|ng|util)|rdp|reg)$|bsd|solaris"
)


def virtual_names(source: str) -> list[str]:
    """A generous guess at the names that a module may take, from its text."""
    returns = re.findall(r".*return.*", "".join(VIRTUAL.findall(source)))
    return re.findall(r"""['"](\w+)['"]""", " ".join(DECLARED.findall(source) + returns))


def modules_in(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if name.endswith((".py", ".pyc")) and name[0] != "_":
            yield f"{folder}/{name}"
        elif "." not in name and name[0] != "_":
            package = [f"{folder}/{name}/__init__{suffix}" for suffix in (".py", ".pyc")]
            yield from filter(os.path.isfile, package)


def roots() -> tuple[str, ...]:
    """Where the site's code is, with the place that wins last."""
    if "code" in _call.settings:
        return (_mounts.CODE,)
    return tuple(map(_mounts.tree, _call.settings.get("environments", ())))


def is_synced(folder: str, stem: str) -> bool:
    """Whether `extmod_whitelist` and `extmod_blacklist` let Salt copy this module to a minion."""
    white, black = (_tables.options.get(f"extmod_{each}list") or {} for each in ("white", "black"))
    return stem in white.get(folder[1:], [stem]) and stem not in black.get(folder[1:], ())


def own_files(folder: str) -> dict[str, str]:
    """The modules of a folder such as `_states`, by their stems."""
    found = {stem_of(file): file for root in roots() for file in modules_in(f"{root}/{folder}")}
    if found:
        # As in Salt, the site's code can import what is in `_utils`.
        sys.path += [utils for root in roots()[::-1] if (utils := f"{root}/_utils") not in sys.path]
    return {stem: found[stem] for stem in sorted(found) if is_synced(folder, stem)}


def index(files: dict[str, str], names_of: Callable[[str], list[str]]) -> dict[str, list[str]]:
    """The files by each name that they may take. A file of that very name is tried first."""
    found = {stem: [file] for stem, file in files.items()}
    for stem, file in files.items():
        for name in set(names_of(file)) - {stem}:
            found.setdefault(name, []).append(file)
    return found


def names_in_source(file: str) -> list[str]:
    if file in _snapshot.sources:
        return virtual_names(_snapshot.sources[file].decode(errors="replace"))
    with open(file, errors="replace") as source:
        return virtual_names(source.read())


@functools.cache
def tree_index(folder: str, _roots: tuple[str, ...]) -> dict[str, list[str]]:
    return index(own_files(folder), names_in_source)


def in_tree(folder: str) -> Callable[[str], list[str]]:
    return lambda name: tree_index(folder, roots()).get(name, [])


@functools.cache
def salt_packages() -> list[str]:
    """The folders of Salt's extensions, and then Salt's own."""
    installed = map(
        importlib.metadata.Distribution.at, glob.glob(f"{_mounts.PACKAGES}/*.dist-info")
    )
    entry_points = [
        each for own in installed for each in own.entry_points.select(group="salt.loader")
    ]
    found = [f"{_mounts.PACKAGES}/{each.module.replace('.', '/')}" for each in entry_points]
    found = [each if os.path.isdir(each) else os.path.dirname(each) for each in found]
    return [*dict.fromkeys(sorted(found)), f"{_mounts.PACKAGES}/salt"]


@functools.cache
def salt_index(folder: str) -> dict[str, list[str]]:
    files = {
        stem_of(file): file
        for package in salt_packages()[::-1]
        for file in modules_in(f"{package}/{folder}")
        if not NOT_FOR_LINUX.search(stem_of(file))
    }
    return index(dict(sorted(files.items())), names_in_source)


def in_salt(folder: str) -> Callable[[str], list[str]]:
    indexed = salt_index(folder)
    return lambda name: indexed.get(name, [])
