"""`select`, on the machine's handles."""

from collections.abc import Iterable
from typing import Any

from wit_world.imports import system

from ..descriptors import number_of
from ..machine import perform, unbound

error = OSError
PIPE_BUF = 4096


def _select(
    readers: Iterable[Any], writers: Iterable[Any], _: object, timeout: float | None = None
) -> tuple[list[Any], list[Any], list[Any]]:
    wanted = [(each, False) for each in readers] + [(each, True) for each in writers]
    handles = [(number_of(each), to_write) for each, to_write in wanted]
    answers = perform(system.poll, handles, None if timeout is None else float(timeout))
    ready = [each for each, is_ready in zip(wanted, answers, strict=True) if is_ready]
    return (
        [each for each, writes in ready if not writes],
        [each for each, writes in ready if writes],
        [],
    )


select = unbound(_select)
