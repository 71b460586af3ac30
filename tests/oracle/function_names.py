"""Prints host/analysis/src/salt_names/functions.txt from the installed Salt.

It lists the functions of each execution module that hostctl has a part of, under any provider.
"""

import ast
import importlib.util
import re
from pathlib import Path

OURS = Path(__file__).parents[2] / "host/modules/src/salt"


def functions_of(file: Path) -> tuple[str, set[str]]:
    """The name that a module loads under, and its public functions."""
    source = file.read_text()
    declared = re.search(r'^__virtualname__ = "(\w+)"', source, re.MULTILINE)
    names = (node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return declared[1] if declared else file.stem, {
        name.rstrip("_") for name in names if name[0] != "_"
    }


def main() -> None:
    spec = importlib.util.find_spec("salt")
    assert spec and spec.origin
    listed: dict[str, set[str]] = {}
    for file in Path(spec.origin).with_name("modules").glob("*.py"):
        module, names = functions_of(file)
        if (OURS / module).is_dir() and not file.stem.startswith(("win_", "mac_")):
            listed.setdefault(module, set()).update(names)
    for module, names in sorted(listed.items()):
        print(module, *sorted(names))


if __name__ == "__main__":
    main()
