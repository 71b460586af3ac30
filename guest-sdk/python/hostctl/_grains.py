"""Runs the functions of custom grains."""

import fnmatch
import inspect
import re
from collections.abc import Iterable
from typing import Any

from . import _call, _errors, _tables
from ._loader import Loader, lacks_what_salt_lacks, stem_of


def is_blacklisted(name: object) -> bool:
    patterns = _tables.options.get("grains_blacklist") or ()
    return any(
        fnmatch.fnmatchcase(str(name), each) or re.fullmatch(each, str(name)) for each in patterns
    )


def collect(loader: Loader, files: Iterable[str]) -> dict[Any, Any]:
    """As in Salt, a file or a function that fails gives no grains. Here that earns a warning."""
    found: dict[Any, Any] = {}
    is_deep = _tables.options.get("grains_deep_merge") is True

    def warn(error: Exception, source: str) -> None:
        if isinstance(error, ImportError) and not lacks_what_salt_lacks(error):
            # Salt's Python may well have the library, and then there would be grains.
            raise error
        _call.warnings.append(_errors.explain(error, f"the grains of {source} are left out: "))

    for file in files:
        try:
            functions = loader.load(file).functions
        except Exception as error:
            warn(error, stem_of(file))
            continue
        for name, function in functions.items():
            taken, keywords = inspect.signature(function).parameters, dict[str, Any]()
            keywords |= {"proxy": None} if "proxy" in taken else {}
            keywords |= {"grains": _tables.grains.value() | found} if "grains" in taken else {}
            try:
                given = function(**keywords)
            except Exception as error:
                warn(error, f"{stem_of(file)}.{name}")
                continue
            for key, value in given.items() if isinstance(given, dict) else ():
                if not is_blacklisted(key):
                    lower = found.get(key, _tables.grains.get(key)) if is_deep else None
                    found[key] = _tables.merged(lower, value)
    return found
