"""`resource`, which can be imported, and not used."""

from .ctypes import absent

__getattr__ = absent("resource")
