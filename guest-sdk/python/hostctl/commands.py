"""The command lines that the operator granted."""

from wit_world.imports import commands

from . import _host


def run(name: str, input: bytes = b"") -> bytes:
    """Runs the command line that was granted under `name`, and returns its standard output."""
    return bytes(_host.ask(commands.run, name, input))
