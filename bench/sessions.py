"""The CPU time and the memory of all the processes of a daemon, which has a session of its own."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def members(session: int) -> Iterator[Path]:
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(folder.name)) == session:
                yield folder


def cpu_ms(session: int) -> float:
    """Of all its processes, with the threads and the children that have ended."""
    fields = (
        each.joinpath("stat").read_text().rsplit(")")[-1].split() for each in members(session)
    )
    ticks = sum(int(count) for each in fields for count in each[11:15])
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


def mib(session: int, file: str, field: str) -> float:
    texts = (each.joinpath(file).read_text() for each in members(session))
    return sum(int(text.split(f"\n{field}:")[1].split()[0]) for text in texts) / 1024
