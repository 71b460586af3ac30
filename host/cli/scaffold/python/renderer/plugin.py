from typing import Any, TextIO


def render(text: TextIO, saltenv: str = "base", sls: str = "", **kwargs: Any) -> dict[str, str]:
    """Reads lines of `name = value`."""
    data = {}
    for number, line in enumerate(text, start=1):
        if line.strip() and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise ValueError(f"line {number} has no =")
            data[name.strip()] = value.strip()
    return data
