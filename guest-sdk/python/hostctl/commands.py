"""The command lines that the operator granted."""

from wit_world.imports import commands

from . import _host


def run(name: str, input: bytes = b"") -> bytes:
    """Gives the standard output."""
    return bytes(_host.ask(commands.run, name, input))
