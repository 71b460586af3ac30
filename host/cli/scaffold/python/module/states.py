"""The module's state functions, written as for Salt's `_states`."""

from pathlib import Path
from typing import Any

__opts__: dict[str, Any]


def _outcome(name: str, comment: str, changes: dict[str, Any]) -> dict[str, Any]:
    is_pending = changes and __opts__["test"]  # noqa: F821
    result = None if is_pending else True
    return {"name": name, "result": result, "comment": comment, "changes": changes}


def present(name: str, text: str) -> dict[str, Any]:
    """`name` is the file's path."""
    file = Path(name)
    if file.is_file() and file.read_text() == text:
        return _outcome(name, "The text is in place", {})
    if not __opts__["test"]:  # noqa: F821
        file.write_text(text)
    return _outcome(name, "The text is new", {"text": text})


def mod_watch(name: str, **kwargs: Any) -> dict[str, Any]:
    """Runs when a watched state has changed, and this one has not."""
    if not __opts__["test"]:  # noqa: F821
        Path(f"{name}.noted").touch()
    return _outcome(name, "A watched state has changed", {"noted": True})
