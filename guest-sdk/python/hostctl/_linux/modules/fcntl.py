"""`fcntl`, with `flock` and a descriptor's flags."""

import time
from typing import Any, NoReturn

from wit_world.imports import system

from ... import _call
from .. import descriptors
from ..machine import perform

F_GETFD, F_SETFD, F_GETFL, F_SETFL, FD_CLOEXEC = 1, 2, 3, 4, 1
LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN = 1, 2, 4, 8
NON_BLOCKING = descriptors.FLAGS["O_NONBLOCK"]


def fcntl(file: Any, command: int, argument: Any = 0) -> int:
    descriptor = descriptors.number_of(file)
    if command == F_SETFL:
        descriptors.set_blocking(descriptor, not argument & NON_BLOCKING)
    elif command == F_GETFL:
        return 0 if descriptors.get_blocking(descriptor) else NON_BLOCKING
    elif command not in (F_GETFD, F_SETFD):
        _call.refuse(f"has no fcntl command {command}")
    return FD_CLOEXEC if command == F_GETFD else 0


def flock(file: Any, operation: int) -> None:
    descriptor = descriptors.number_of(file)
    while descriptor not in descriptors.mounted:
        try:
            perform(system.lock, descriptor, operation)
            return
        except BlockingIOError:
            if operation & LOCK_NB:
                raise
            time.sleep(0.05)


def lockf(*_: object) -> NoReturn:
    _call.refuse("has no fcntl.lockf")


def ioctl(*_: object) -> NoReturn:
    _call.refuse("has no fcntl.ioctl")
