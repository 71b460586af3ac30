"""`__salt__`. The Jinja renderer has Salt's functions, so each call is a nested render."""

from collections.abc import Callable
from typing import Any

from . import Error, _host, _run

Function = Callable[..., Any]


class Functions:
    def __init__(self, context: dict[str, object]) -> None:
        self.context = context

    def ask(self, name: str, **call: object) -> Any:
        context = {**self.context, "__call__": {"name": name, **call}}
        try:
            return _host.render("jinja --call", name, context)
        except Error as error:
            if "is refused" in str(error) or "is not supported" in str(error):
                _run.refusals.append(error)
            raise

    def __contains__(self, name: str) -> bool:
        return bool(self.ask(name)["result"])

    def __getitem__(self, name: str) -> Function:
        def call(*arguments: object, **keywords: object) -> Any:
            answer = self.ask(name, arguments=arguments, keywords=keywords)
            # Functions such as defaults.merge change the map that they are given.
            for given, after in zip(arguments, answer["arguments"], strict=True):
                if isinstance(given, dict) and given != after:
                    given.clear()
                    given.update(after)
            return answer["result"]

        return call

    def get(self, name: str, default: Function | None = None) -> Function | None:
        return self[name] if name in self else default
