"""`__salt__` and its like. A name is looked up in the site's code, the host, and then Salt."""

import functools
import inspect
import sys
import types
from collections.abc import Iterator, MutableMapping
from typing import Any

from wit_world.imports import builtins, functions
from wit_world.imports import types as wit

from . import _call, _host, _mounts, _tables
from ._loader import Function, Loader

# After one of these, the grains or the pillar may have changed.
CHANGE_TABLES = (
    "grains.append",
    "grains.del",
    "grains.remove",
    "grains.set",
    "saltutil.",
    "state.",
)
RUN_PROGRAMS = ("cmd.retcode", "cmd.run", "cmd.shell")
# Some of Salt's modules tell the master of a change that they have made, and must not fail for it.
ANNOUNCEMENTS = ("event.fire_master", "mine.send")


# Some states reach `__context__` by way of the module that a function says it is from.
NATIVE = sys.modules["salt.loaded.native"] = types.ModuleType("salt.loaded.native")
vars(NATIVE).update(
    __context__=_tables.context, __opts__=_tables.options, __grains__=_tables.grains
)


class Namespace:
    """The middle of `salt.cmd.run`."""

    def __init__(self, registry: "Registry", module: str) -> None:
        self._registry, self._module = registry, module

    def __getattr__(self, function: str) -> Function:
        try:
            return self._registry[f"{self._module}.{function}"]
        except KeyError:
            raise AttributeError(f"{self._module}.{function} is not available") from None


class Registry(MutableMapping[str, Function]):
    """Functions by name. With no `salt`, the host is left to look in the tree and in Salt."""

    def __init__(self, own: Loader, salt: Loader | None) -> None:
        self.own, self.salt = own, salt
        self.assigned: dict[str, Function] = {}

    def from_host(self, name: str) -> Function | None:
        return None

    def from_salt(self, name: str) -> Function | None:
        return self.salt.find(name) if self.salt else None

    def find(self, name: str) -> Function | None:
        found = self.assigned.get(name) or self.own.find(name)
        return found or self.from_host(name) or self.from_salt(name)

    def __getitem__(self, name: str) -> Function:
        if found := isinstance(name, str) and "." in name and self.find(name):
            return found
        raise KeyError(name)

    def __setitem__(self, name: str, function: Function) -> None:
        self.assigned[name] = function

    def __delitem__(self, name: str) -> None:
        del self.assigned[name]

    def __iter__(self) -> Iterator[str]:
        _call.refuse("cannot list all the functions", "ask for each by its name")

    def __len__(self) -> int:
        return len(list(self.__iter__()))

    def __bool__(self) -> bool:
        return True

    def __deepcopy__(self, memo: object) -> "Registry":
        return self

    def __getattr__(self, module: str) -> Namespace:
        if module.startswith("_"):
            raise AttributeError(module)
        return Namespace(self, module)

    def value(self) -> "Registry":
        return self

    def reason(self, name: str) -> str | None:
        return self.own.reason(name) or (self.salt.reason(name) if self.salt else None)

    def missing_fun_string(self, name: str) -> str:
        return self.reason(name) or f"'{name}' is not available."


def try_to_pack(*values: object) -> list[Any] | None:
    try:
        return [_host.pack(value) for value in values]
    except (TypeError, UnicodeError):
        return None


class Functions(Registry):
    """`__salt__`."""

    def is_hosts(self, name: str) -> bool:
        return not self.salt or bool(_host.ask(builtins.claims, builtins.Kind.FUNCTION, name))

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        if name in self.assigned or self.own.find(name):
            return True
        return bool(
            _host.ask(functions.exists, name) if self.is_hosts(name) else self.from_salt(name)
        )

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def from_host(self, name: str) -> Function | None:
        if not self.is_hosts(name):
            return None

        def call(*arguments: Any, **keywords: Any) -> Any:
            return self.call(name, arguments, keywords)

        call.__name__, call.__module__ = name.partition(".")[2], NATIVE.__name__
        return call

    def call(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if name in ANNOUNCEMENTS and not _mounts.is_authors(_mounts.caller()):
            message = f"Salt's code has called {name}, which does nothing here"
            _call.warnings.append(wit.Diagnostic(message, None, []))
            return False
        # Salt's modules keep their defaults in its `config`, whose `merge` would read a file.
        is_setting = name.startswith("config.") and "merge" not in keywords and len(arguments) < 4
        if is_setting and (in_salt := self.from_salt(name)):
            return in_salt(*arguments, **keywords)
        if name.startswith(RUN_PROGRAMS) and len(arguments) < 4:
            # The state's own `runas` and `umask` hold for its commands.
            for key in ("runas", "umask"):
                if keywords.get(key) is None and _call.settings.get("low", {}).get(key):
                    keywords[key] = _call.settings["low"][key]
        packed = try_to_pack(arguments, keywords, _call.context)
        returned = packed and _host.ask(builtins.call_function, name, *packed)
        if not returned:
            if in_salt := self.from_salt(name):
                return in_salt(*arguments, **keywords)
            # This fails, and says why.
            packed = [_host.pack(each) for each in (arguments, keywords, _call.context)]
            returned = _host.ask(functions.call, name, *packed)
        if returned.arguments is not None:
            # Functions such as defaults.merge change the map that they are given.
            for given, after in zip(arguments, _host.unpack(returned.arguments), strict=True):
                if isinstance(given, dict) and given != after:
                    given.clear()
                    given.update(after)
        if name.startswith(CHANGE_TABLES):
            _tables.grains.refresh()
            _tables.pillar.refresh()
        if returned.status or name.startswith(RUN_PROGRAMS):
            _tables.context["retcode"] = returned.status
        return _host.unpack(returned.value)


class States(Registry):
    """`__states__`."""

    def from_host(self, name: str) -> Function | None:
        if self.salt and not _host.ask(builtins.claims, builtins.Kind.STATE, name):
            return None
        return functools.partial(self.call, name)

    def call(self, function: str, /, *arguments: Any, **keywords: Any) -> Any:
        in_salt = self.from_salt(function) if arguments[1:] else None
        names = list(inspect.signature(in_salt).parameters) if in_salt else ["name"]
        if len(arguments) > len(names):
            _call.refuse(f"must give {function} all its arguments but the first by name")
        low = _call.settings.get("low", {})
        inherited = {key: low[key] for key in ("runas", "umask") if low.get(key)}
        packed = try_to_pack(inherited | dict(zip(names, arguments, strict=False)) | keywords)
        is_preview = bool(_tables.options.get("test"))
        result = packed and _host.ask(builtins.call_state, function, *packed, is_preview)
        if result:
            _tables.grains.refresh() if function.startswith("grains.") else None
            return _host.unpack(result)
        if in_salt := self.from_salt(function):
            return in_salt(*arguments, **keywords)
        _call.refuse(f"cannot call {function}, which is not supported with these arguments")
