"""The use of the site's OpenPGP keys, which stay in the host."""

from wit_world.imports import decryption

from . import _host


def decrypt(message: bytes) -> bytes:
    """Decrypts an OpenPGP message. It needs the grant `decrypt`."""
    return bytes(_host.ask(decryption.decrypt, message))
