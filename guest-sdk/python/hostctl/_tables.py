"""`__grains__`, `__pillar__`, `__opts__` and `__context__`. Nothing is fetched until it is used."""

import contextlib
import copy
import os
from collections.abc import Iterator, MutableMapping
from typing import Any

from wit_world.imports import minion

from . import _call, _host


class Table(MutableMapping[Any, Any]):
    """A map as Salt's loader gives it, with `value()` for the real one."""

    def __init__(self, table: Any = None) -> None:
        self.table, self.is_whole = table, table is None
        self.known: dict[Any, Any] = {}

    def value(self) -> dict[Any, Any]:
        if not self.is_whole:
            whole = _host.unpack(minion.lookup(self.table, [])) | self.known
            self.known.clear()
            self.known.update(whole)
            self.is_whole = True
        return self.known

    def refresh(self) -> None:
        was_whole, self.is_whole = self.is_whole, False
        self.known.clear()
        if was_whole:
            self.value()

    def __getitem__(self, key: object) -> Any:
        if not isinstance(key, str):
            return self.value()[key]
        if not self.is_whole and key not in self.known:
            if found := minion.lookup(self.table, [key]):
                self.known[key] = _host.unpack(found)
        return self.known[key]

    def __setitem__(self, key: object, value: object) -> None:
        self.known[key] = value

    def __delitem__(self, key: object) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        return copy.deepcopy(self.value(), memo)

    def copy(self) -> dict[Any, Any]:
        return self.value().copy()


grains, pillar, context = Table(minion.Table.GRAINS), Table(minion.Table.PILLAR), Table()
TABLES = {"grains": grains, "pillar": pillar}


class Options(dict[str, Any]):
    """The settings. The keys `grains` and `pillar` are filled in when they are asked for."""

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if key == "cachedir" and _call.is_run():
            # Modules count on this folder, which Salt makes at its start.
            with contextlib.suppress(OSError):
                os.makedirs(value, 0o755, exist_ok=True)
        return value

    def __missing__(self, key: str) -> Any:
        return TABLES[key].value()

    def __contains__(self, key: object) -> bool:
        return key in TABLES or super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default

    def value(self) -> "Options":
        return self

    def copy(self) -> "Options":
        return Options(self)


options = Options()


# Native code, and the states between two calls, change the machine behind these caches.
MACHINE_CACHES = ("pkg.", "user.", "group.", "systemd.", "retcode")


def prepare() -> None:
    if _call.count == 1:
        options.update(_host.unpack(minion.settings()))
        options.update(_call.settings.get("opts", {}))
    if _call.settings.get("is_stale"):
        grains.refresh()
        pillar.refresh()
    for key in [key for key in context.known if str(key).startswith(MACHINE_CACHES)]:
        del context.known[key]


_call.preparations.append(prepare)


def merged(lower: Any, upper: Any) -> Any:
    """Maps are merged at every level, and any other value is replaced."""
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: merged(lower.get(key), value) for key, value in upper.items()}
