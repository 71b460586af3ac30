"""The secrets that the operator granted."""

from wit_world.imports import secrets

from . import _host


def get(name: str) -> str:
    return str(_host.ask(secrets.get, name))
