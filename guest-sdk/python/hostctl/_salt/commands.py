"""Lets Salt run programs without threads, and on a machine that has no Python."""

import re
import subprocess
import sys
import types
from typing import Any

from .._imports import adapts


@adapts("salt/utils/timed_subprocess")
def adapt_timeouts(module: Any) -> None:
    untimed = module.TimedProc.run

    def run(self: Any) -> Any:
        if not self.timeout:
            return untimed(self)
        try:
            self.stdout, self.stderr = self.process.communicate(self.stdin, self.timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            message = f"{self.command} : Timed out after {self.timeout} seconds"
            raise module.salt.exceptions.TimedProcTimeoutError(message) from None
        return self.process.returncode

    module.TimedProc.run = run


class LoginProbe(subprocess.Popen[bytes]):
    """For `runas`, Salt has Python print a login's variables between marks. Here a shell does."""

    def __init__(self, arguments: Any, **keywords: Any) -> None:
        self.is_probe = arguments[-1] == sys.executable
        super().__init__([*arguments[:-1], "/bin/sh"] if self.is_probe else arguments, **keywords)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[bytes, bytes]:
        if not self.is_probe:
            return super().communicate(input, timeout)
        mark = re.findall(b"<<<[-0-9a-f]+>>>", input)[0]
        script = b"printf '%s'; cat /proc/self/environ; printf '%s'" % (mark, mark)
        output, errors = super().communicate(script, timeout)
        if output.count(mark) != 2:
            return output, errors
        pairs = [each.split(b"=", 1) for each in output.split(mark)[1].split(b"\0") if b"=" in each]
        return mark + b"\0".join(part for pair in pairs for part in pair) + mark, errors


@adapts("salt/modules/cmdmod")
def adapt_login(cmdmod: Any) -> None:
    cmdmod.subprocess = types.SimpleNamespace(**{**vars(subprocess), "Popen": LoginProbe})
