"""Loads modules by Salt's rules: its variables, `__virtual__`, and which functions count."""

import functools
import importlib.util
import inspect
import posixpath
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from . import _call, _imports, _mounts, _tables

Function = Callable[..., Any]

# Salt on Linux would not find these either. They are of Windows, of Python 2, or gone from Salt.
NEVER_THERE = re.compile(
    r"_?winreg|msvcrt|ntsecuritycon|pythoncom|pywintypes|win32.*|wmi|salt\..*"
    r"|ConfigParser|Queue|StringIO|cPickle|cStringIO|commands|httplib|urllib2|urlparse"
)

# `__salt__` and the other variables that every module has.
variables: dict[str, Any] = {"__opts__": _tables.options, "__proxy__": {}}
# What else Salt does with a module's functions, such as taking out those that lack a dependency.
finishers: list[Callable[[dict[str, Function], str, str], object]] = []


# The variables of the state that is running, and the state modules, which all have them.
for_states: dict[str, object] = {}
state_modules: list[ModuleType] = []


def set_for_states(given: dict[str, object]) -> None:
    for_states.update(given)
    for module in state_modules:
        vars(module).update(given)


def tables_for(source: str | None, names: dict[str, _tables.Table]) -> dict[str, Any]:
    """A library gets each table as Salt gives it. The author's code gets plain maps of those that
    it mentions, unless it too is written for `value()`."""
    if source is None or ".value()" in source:
        return dict(names)
    return {name: table.value() if name in source else table for name, table in names.items()}


def lacks_what_salt_lacks(error: Exception) -> bool:
    return isinstance(error, ImportError) and bool(NEVER_THERE.fullmatch(error.name or ""))


def stem_of(file: str) -> str:
    return posixpath.basename(file.rpartition(".")[0].removesuffix("/__init__"))


@dataclass
class Loaded:
    """What became of one file."""

    module: ModuleType
    names: list[str] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)
    # Why it has not loaded.
    reason: str | None = None
    # The call in which it declined for what it saw of the machine, or could not see.
    declined_in: int | None = None
    # A library in C that it has declined for.
    lacks: str | None = None


class Loader:
    """The modules of one kind from one place. `files_for` gives the files that may load under a
    name, with the one that wins first. `overrides` go over the usual variables, and None takes
    one out."""

    def __init__(
        self, tag: str, files_for: Callable[[str], Iterable[str]], **overrides: object
    ) -> None:
        self.tag, self.files_for, self.overrides = tag, files_for, overrides
        self.loaded: dict[str, Loaded] = {}

    def find(self, name: str) -> Function | None:
        """The function `module.function`, or any function of `module`."""
        module, _, function = name.partition(".")
        for file in self.files_for(module):
            loaded = self.load(file)
            if module in loaded.names and (not function or function in loaded.functions):
                return loaded.functions[function] if function else lambda: None
        declined = [self.loaded[file] for file in self.files_for(module)]
        if not any(module in each.names for each in declined):
            for library in filter(None, (each.lacks for each in declined)):
                _call.refuse(f"cannot load '{module}', since its library '{library}' needs C")
        return None

    def find_pending(self, name: str) -> Function | None:
        """The function, in a module that has declined for what an earlier state may change."""
        module, _, function = name.partition(".")
        for loaded in map(self.load, self.files_for(module)):
            own_name = getattr(loaded.module, "__virtualname__", module)
            if loaded.declined_in is not None and own_name == module:
                functions = self.functions_of(loaded.module)
                if function in functions or not function:
                    return functions.get(function, lambda: None)
        return None

    def reason(self, name: str) -> str | None:
        module = name.partition(".")[0]
        files = [self.loaded[file] for file in self.files_for(module) if file in self.loaded]
        if any(module in each.names for each in files):
            return None
        reasons = dict.fromkeys(each.reason for each in files if each.reason)
        return f"the module '{module}' does not load: {'; '.join(reasons)}" if reasons else None

    def load(self, file: str) -> Loaded:
        known = self.loaded.get(file)
        if known and known.declined_in is not None:
            _call.questions += 1
            may_differ = _call.is_run() or known.reason is None
            known = None if may_differ and known.declined_in != _call.count else known
        if known:
            return known
        origin = "ext" if _mounts.is_authors(file) else "int"
        name = f"salt.loaded.{origin}.{self.tag}.{stem_of(file)}"
        specification: Any = importlib.util.spec_from_file_location(name, file)
        # A module that is asked for while it loads has no functions yet.
        loaded = self.loaded[file] = Loaded(importlib.util.module_from_spec(specification))
        questions, missed = _call.questions, len(_imports.missed)
        try:
            self.start(loaded, file)
        except BaseException:
            del self.loaded[file]
            raise
        if not loaded.names and _call.questions != questions:
            loaded.declined_in = _call.count
        elif not loaded.names and _imports.missed[missed:]:
            loaded.lacks = _imports.missed[missed]
        return loaded

    def start(self, loaded: Loaded, file: str) -> None:
        module, is_authors = loaded.module, _mounts.is_authors(file)
        sys.modules[module.__name__] = module
        folder = posixpath.dirname(file.removesuffix("/__init__.py"))
        # As in Salt, the module can import its neighbours while it loads.
        sys.path += [folder] * is_authors
        try:
            self.execute(module, file)
        except Exception as error:
            if is_authors and (self.tag == "grains" or not lacks_what_salt_lacks(error)):
                raise
            loaded.reason = f"{type(error).__name__}: {error}"
            return
        finally:
            if is_authors:
                sys.path.remove(folder)
        with _call.tentatively() as refusals:
            loaded.names, loaded.reason = self.names_of(module, stem_of(file))
        if refusals and not (_call.settings.get("is_early") and not _call.is_run()):
            _call.insist(refusals[0])
        if refusals:
            # The run will have the machine, and will ask again.
            _call.questions += 1
            loaded.names, loaded.reason = [], None
        if loaded.names:
            own = self.functions_of(module)
            named = {f"{loaded.names[0]}.{name}": each for name, each in own.items()}
            for finish in finishers:
                finish(named, self.tag, stem_of(file))
            loaded.functions = {name.partition(".")[2]: each for name, each in named.items()}

    def execute(self, module: Any, file: str) -> None:
        source = None
        if _mounts.is_authors(file):
            source = module.__loader__.get_data(file).decode(errors="replace")
        tables = {f"__{name}__": each for name, each in _tables.TABLES.items()}
        given = variables | tables_for(source, tables | {"__context__": _tables.context})
        given = {name: each for name, each in (given | self.overrides).items() if each is not None}
        if self.tag == "states":
            given |= for_states
            state_modules.append(module)
        vars(module).update(given)
        module.__loader__.exec_module(module)
        if isinstance(module.__opts__, dict):
            # A module's own `__opts__` has its defaults.
            for key, default in module.__opts__.items():
                _tables.options.setdefault(key, default)
        vars(module).update(given)

    @staticmethod
    def names_of(module: Any, stem: str) -> tuple[list[str], str | None]:
        """The names that a module loads under, or else why it has none."""
        try:
            if inspect.isfunction(vars(module).get("__init__")):
                module.__init__(_tables.options)
            if "__virtual__" not in vars(module):
                return [stem, *getattr(module, "__virtual_aliases__", ())], None
            verdict = module.__virtual__()
        except Exception as error:
            return [], f"its __virtual__ fails with {type(error).__name__}: {error}"
        verdict, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
        if not verdict:
            return [], "its __virtual__ declines" + "".join(f": {each}" for each in reasons[:1])
        if verdict != stem:
            stem = getattr(module, "__virtualname__", verdict if isinstance(verdict, str) else stem)
        return [stem, *getattr(module, "__virtual_aliases__", ())], None

    def functions_of(self, module: Any) -> dict[str, Function]:
        offered = getattr(module, "__load__", getattr(module, "__all__", dir(module)))
        aliases, functions = getattr(module, "__func_alias__", {}), dict[str, Function]()
        for name in offered:
            value = getattr(module, name, None)
            if name[0] == "_" or not (
                inspect.isfunction(value) or isinstance(value, functools.partial)
            ):
                continue
            # What a module has only imported is not its own, but a plugin may span several files.
            is_own = str(value.__module__).startswith("salt.loaded.") or _imports.is_authors(value)
            if is_own or self.tag == "utils":
                functions.setdefault(aliases.get(name, name), value)
        return functions


def nothing(tag: str) -> Loader:
    return Loader(tag, lambda _: ())
