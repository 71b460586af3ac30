"""Prints host/analysis/src/salt_names/retired.txt from an old `salt` package and a new one.

Each line is a kind of name, and the modules of that kind which only the old package has.
"""

import re
import sys
from pathlib import Path

KINDS = {"function": "modules", "renderer": "renderers", "state": "states"}


def names(folder: Path) -> set[str]:
    def name(file: Path) -> str:
        virtual = re.search(r'^__virtualname__ = "(\w+)"', file.read_text(), re.MULTILINE)
        return virtual[1] if virtual else file.stem

    return {name(file) for file in folder.glob("[a-z]*.py")}


if __name__ == "__main__":
    old, new = map(Path, sys.argv[1:])
    for kind, folder in KINDS.items():
        print(kind, *sorted(names(old / folder) - names(new / folder)))
