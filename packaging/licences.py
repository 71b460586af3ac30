"""An execution module that gives the licence of each package in the Python plugin that runs it."""

import importlib.metadata
import sys
from pathlib import Path

NAMES = ("AUTHORS", "COPYING", "LICEN", "NOTICE")
INTERPRETER = """\
The plugin holds CPython (PSF-2.0, https://docs.python.org/3/license.html), wasi-libc (MIT and
Apache-2.0), zlib (Zlib), Expat (MIT), SQLite (public domain), the runtime of componentize-py
(Apache-2.0 WITH LLVM-exception), hostctl's SDK (Apache-2.0), and the packages below.
"""


def text() -> str:
    parts = [INTERPRETER]
    folders = [each for folder in sys.path for each in Path(folder).glob("*.dist-info")]
    for folder in sorted(folders, key=lambda each: each.name.lower()):
        about = importlib.metadata.Distribution.at(folder).metadata
        parts.append(f"== {about['Name']} {about['Version']}")
        files = [file for file in sorted(folder.rglob("*")) if file.name.startswith(NAMES)]
        parts += [file.read_text() for file in files if file.is_file()]
    return "\n\n".join(parts)
