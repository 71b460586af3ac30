"""`termios`, which can be imported, and not used."""

from typing import NoReturn

from ... import _call

TCSAFLUSH, error = 2, OSError


def tcgetattr(*_: object) -> NoReturn:
    _call.refuse("has no terminals")


tcsetattr = tcgetattr
