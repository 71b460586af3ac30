"""`mmap`, for reading. A map is a copy of the file."""

import io
import os
import stat
from typing import Any

from ... import _call
from ..errors import error as _error

error = OSError
ACCESS_DEFAULT, ACCESS_READ, ACCESS_WRITE, ACCESS_COPY = range(4)
PROT_READ, PROT_WRITE, MAP_SHARED, MAP_PRIVATE, PAGESIZE = 1, 2, 1, 2, 4096


class mmap(bytes):
    def __new__(cls, fileno: int, length: int, *, access: int = 0, prot: int = 0) -> "mmap":
        if access != ACCESS_READ and prot != PROT_READ:
            _call.refuse("can map a file only to read it")
        status = os.fstat(fileno)
        if not stat.S_ISREG(status.st_mode):
            raise _error("ENODEV")
        if not status.st_size:
            raise ValueError("cannot mmap an empty file")
        with open(fileno, "rb", buffering=0, closefd=False) as file:
            position, _ = file.tell(), file.seek(0)
            content = file.read()[: length or None]
            file.seek(position)
        made = super().__new__(cls, content)
        vars(made)["_stream"] = io.BytesIO(content)
        return made

    def __getattr__(self, name: str) -> Any:
        """`read`, `readline`, `seek`, `tell` and `close` are a stream's."""
        return getattr(vars(self)["_stream"], name)

    def __enter__(self) -> "mmap":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def size(self) -> int:
        return len(self)
