"""The use of the site's OpenPGP keys, which stay in the host."""

from wit_world.imports import decryption

from . import _host


def decrypt(message: bytes) -> bytes:
    return bytes(_host.ask(decryption.decrypt, message))
