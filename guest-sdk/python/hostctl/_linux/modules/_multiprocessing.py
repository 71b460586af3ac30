"""`_multiprocessing`, which can be imported, and not used."""

from ... import _call


class SemLock:
    SEM_VALUE_MAX = 2**31 - 1

    def __init__(self, *_: object) -> None:
        _call.refuse("has no multiprocessing")


sem_unlink = SemLock
