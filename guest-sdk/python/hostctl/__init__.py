"""Write a hostctl renderer or external pillar in Python.

A plugin is a module with Salt's own `ext_pillar` or `render` function. To reach anything else it
imports `hostctl.http`, `.sql`, `.commands`, `.secrets`, `.decryption` or `.files`.
"""


class Error(Exception):
    """A failure whose message is shown as it is, so it must not quote a secret."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help
        self.trace: list[object] = []
