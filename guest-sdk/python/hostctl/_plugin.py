"""Offers a module that was written for Salt as a component's export."""

import io
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import Error, _functions, _host, _run

TABLES = {"__grains__": "grains", "__opts__": "opts", "__pillar__": "pillar"}


class Plugin:
    """The build makes a subclass that has these."""

    module: ModuleType
    source: str
    # The name that the author gave each file, by the name that it was built under.
    files: dict[str, str]

    def compile(self, request: Any) -> Any:
        config = _host.unpack(request.config)
        keywords = config if isinstance(config, dict) else {}
        arguments = config if isinstance(config, list) else [] if config is keywords else [config]

        def work() -> object:
            pillar = _host.table("pillar")
            return self.module.ext_pillar(request.minion_id, pillar, *arguments, **keywords)

        return self.run(work, {})

    def render(self, request: Any) -> Any:
        data, context = _host.content(request.input), _host.unpack(request.context)
        keywords = dict(context, argline=request.arguments) if request.arguments else dict(context)
        where = keywords.pop("saltenv", "base"), keywords.pop("sls", "")
        data = io.StringIO(data) if isinstance(data, str) else data
        return self.run(lambda: self.module.render(data, *where, **keywords), context)

    def run(self, work: Callable[[], object], context: dict[str, object]) -> Any:
        def prepared() -> object:
            names = vars(self.module)
            defaults = names.get("__opts__", {})
            names.update(_run.variables(self.source, TABLES))
            names["__opts__"] = {**defaults, **names.get("__opts__", {})}
            names.update(__salt__=_functions.Functions(context), __context__={})
            if reason := _run.declined(names):
                raise Error(reason)
            return work()

        return _run.run(prepared, self.locate)

    def locate(self, file: str, line: int) -> str | None:
        name = self.files.get(file.lstrip("/").partition("/")[2])
        return name and f"{name}:{line}"
