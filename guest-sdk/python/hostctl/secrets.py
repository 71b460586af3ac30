"""The secrets that the operator granted."""

from wit_world.imports import secrets

from . import _host


def get(name: str) -> str:
    """The secret that was granted under `name`."""
    return str(_host.ask(secrets.get, name))
