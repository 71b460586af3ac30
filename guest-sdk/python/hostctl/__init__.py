"""Write a hostctl renderer, external pillar or module in Python.

A plugin is written as for Salt: a module with `ext_pillar` or `render`, or a `states.py`, a
`functions.py` and a `grains.py`. For the capabilities that an operator grants by name, it imports
`hostctl.http`, `.sql`, `.commands`, `.secrets`, `.decryption` or `.files`.
"""


class Error(Exception):
    """A failure whose message is shown as it is, so it must not quote a secret."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help
        self.trace: list[object] = []
