"""`ctypes`, which can be imported, and not used. Salt imports it for Windows."""

from collections.abc import Callable
from typing import NoReturn

from ... import _call, _mounts


def absent(module: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a module that has nothing. A library may have its own way round."""

    def member(name: str) -> NoReturn:
        if not name.startswith("__") and _mounts.is_authors(_mounts.caller()):
            _call.refuse(f"has no {module}.{name}, which needs C")
        raise AttributeError(f"{module}.{name} needs C, which the sandbox cannot run")

    return member


__path__: list[str] = []
__getattr__ = absent("ctypes")
