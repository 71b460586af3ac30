"""The tree's `_modules`, loaded as Salt loads them."""

import importlib
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from hostctl import _functions, _host, _run, files
from wit_world.imports import functions

DUNDERS = {"__grains__": "grains", "__opts__": "opts", "__pillar__": "pillar"}


class Importer:
    """Imports `_modules/a/b.py` of one environment as `PACKAGE.a.b`."""

    def __init__(self, environment: str | None, shared: dict[str, object]) -> None:
        self.environment, self.shared = environment, shared
        self.package = f"_modules_{len(sys.meta_path)}"
        sys.modules[self.package] = ModuleType(self.package)
        sys.modules[self.package].__path__ = []
        sys.meta_path.append(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        package, *rest = name.split(".")
        stem = "/".join(["_modules", *rest])
        for file in (f"{stem}.py", f"{stem}/__init__.py") if package == self.package else ():
            if files.read(file, self.environment) is not None:
                loader: Any = self
                return importlib.machinery.ModuleSpec(
                    name, loader, loader_state=file, is_package="/__init__" in file
                )
        return None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.loader_state
        source = files.read(file, self.environment) or b""
        vars(module).update(_run.variables(source.decode(errors="replace"), DUNDERS), **self.shared)
        exec(compile(source, file, "exec"), vars(module))
        module.__declined__ = _run.declined(vars(module))

    def load(self, file: str) -> tuple[str, dict[str, Any]]:
        """The name that a file's functions go under, and its variables."""
        stem = file.split("/")[1].removesuffix(".py")
        names = vars(importlib.import_module(f"{self.package}.{stem}"))
        return "" if names["__declined__"] else names["__loads_as__"] or stem, names


class TreeFunctions(_functions.Functions):
    """Salt's functions, with the tree's own over them."""

    def __init__(self, context: dict[str, object]) -> None:
        super().__init__(context)
        self.shared: dict[str, object] = {"__salt__": self, "__context__": {}}
        self.importers: dict[str | None, Importer] = {}
        self.modules: dict[str, list[Any]] | None = None

    def find(self, name: str, candidates: list[Any] | None) -> _functions.Function | None:
        wanted, _, function = name.partition(".")
        for environment, file in candidates or ():
            if environment not in self.importers:
                self.importers[environment] = Importer(environment, self.shared)
            loads_as, names = self.importers[environment].load(file)
            if loads_as != wanted:
                continue
            aliases = names.get("__func_alias__", {})
            for own, value in names.items():
                if callable(value) and own[0] != "_" and function in ("", aliases.get(own, own)):
                    found: _functions.Function = value
                    return found
        return None

    def own(self, name: str) -> _functions.Function | None:
        if self.modules is None:
            self.modules = {each.name: each.files for each in _host.ask(functions.tree_modules)}
        found = self.modules.get(name.partition(".")[0], [])
        return self.find(name, [(file.environment, file.path) for file in found])

    def __contains__(self, name: str) -> bool:
        return self.own(name) is not None or super().__contains__(name)

    def __getitem__(self, name: str) -> _functions.Function:
        return self.own(name) or super().__getitem__(name)
