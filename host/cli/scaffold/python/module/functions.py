"""The module's execution functions, written as for Salt's `_modules`."""

from typing import Any

__opts__: dict[str, Any]


def greeting(name: str) -> str:
    return f"Hello {name}, from {__opts__['id']}"  # noqa: F821
