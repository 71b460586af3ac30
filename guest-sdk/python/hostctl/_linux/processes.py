"""`subprocess`, and the functions of `os` on processes and their users."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from wit_world.imports import system

from .. import _call
from .._imports import adapts
from .descriptors import STANDARD_STREAMS
from .machine import OS_MEMBERS, accounts, identity, in_os, perform, process, unsigned
from .paths import absolute


@dataclass
class User:
    uid: int | None = None
    gid: int | None = None
    groups: list[int] | None = None


# While a `preexec_fn` runs, the user that it is making of the child.
child_user: User | None = None


def getter(field: str) -> Callable[[], Any]:
    def get() -> Any:
        changed = getattr(child_user, field, None)
        return getattr(identity(), field) if changed is None else changed

    return get


def setter(field: str) -> Callable[..., None]:
    def put(*values: Any) -> None:
        if not child_user:
            _call.refuse("cannot change its own user", "give the command a `runas` or a `user`")
        setattr(child_user, field, values[-1])

    return put


for kind in ("uid", "gid"):
    OS_MEMBERS |= {f"get{kind}": getter(kind), f"gete{kind}": getter(kind)}
    OS_MEMBERS |= {f"set{prefix}{kind}": setter(kind) for prefix in ("", "e", "re", "res")}
OS_MEMBERS |= {"getgroups": getter("groups"), "setgroups": setter("groups")}
OS_MEMBERS |= {
    "EX_OK": 0,
    "WNOHANG": 1,
    "WEXITSTATUS": lambda status: status >> 8 & 0xFF,
    "WIFEXITED": lambda status: not status & 0x7F,
    "WIFSIGNALED": lambda status: bool(status & 0x7F),
    "WIFSTOPPED": lambda status: status & 0xFF == 0x7F,
    "WTERMSIG": lambda status: status & 0x7F,
    "waitstatus_to_exitcode": lambda status: -(status & 0x7F) or status >> 8,
}


@in_os("setsid", "setpgrp")
def setsid() -> None:
    """Each child leads a group of its own already."""


@in_os()
def getgrouplist(user: str, group: int) -> list[int]:
    others = [int(gid) for _, _, gid, members in accounts("group") if user in members.split(",")]
    return list(dict.fromkeys([group, *others]))


@in_os()
def initgroups(user: str, group: int) -> None:
    os.setgroups(getgrouplist(user, group))


@in_os()
def kill(pid: int, number: int) -> None:
    perform(system.signal, int(pid), int(number))


@in_os()
def killpg(group: int, number: int) -> None:
    kill(-group, number)


@in_os("system")
def run_in_shell(command: str) -> int:
    import subprocess

    code = subprocess.call(command, shell=True)
    return code << 8 if code >= 0 else -code


def prepared(user: User, prepare: Callable[[], object] | None) -> tuple[bytes | None, int | None]:
    """Runs a `preexec_fn` here, and keeps its changes of user, folder and umask for the child."""
    global child_user
    own, child_user = replace(process), user
    try:
        if prepare:
            prepare()
        return process.directory, process.umask
    finally:
        child_user, process.directory, process.umask = None, own.directory, own.umask


@adapts("subprocess")
def adapt_subprocess(subprocess: Any) -> None:
    def execute(self: Any, arguments: Any, program: Any, preexec: Any, *rest: Any) -> None:
        _, kept, folder, variables, _, _, is_shell, *pipes, _, gid, groups, uid, mask, _, _ = rest
        if kept:
            _call.refuse("cannot pass other descriptors to a program")
        is_one = isinstance(arguments, str | bytes | os.PathLike)
        arguments = [arguments] if is_one else list(arguments)
        arguments = [program or "/bin/sh", "-c", *arguments] if is_shell else arguments
        program, user = program or arguments[0], User(uid, gid, groups)
        directory, umask = prepared(user, preexec)
        ends = [None if each in (-1, *STANDARD_STREAMS) else each for each in pipes]
        command = system.Command(
            os.fsencode(program),
            [os.fsencode(each) for each in arguments],
            None
            if variables is None
            else [tuple(map(os.fsencode, pair)) for pair in variables.items()],
            directory if folder is None else absolute(folder),
            *(ends[0], ends[3], ends[5]),
            *(None if each is None else unsigned(each) for each in (user.uid, user.gid)),
            None if user.groups is None else [unsigned(each) for each in user.groups],
            mask if mask >= 0 else umask,
        )
        self._handle, self.pid = perform(system.spawn, command, about=program)
        self._child_created = True
        self._close_pipe_fds(*pipes)

    def await_exit(self: Any, seconds: float | None) -> Any:
        if self.returncode is None:
            self.returncode = perform(
                system.wait, self._handle, None if seconds is None else float(seconds)
            )
            if self.returncode is not None:
                perform(system.close, self._handle)
        return self.returncode

    def wait(self: Any, timeout: float | None) -> Any:
        if await_exit(self, timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    subprocess._can_fork_exec = True
    subprocess.Popen._execute_child, subprocess.Popen._wait = execute, wait
    subprocess.Popen._internal_poll = lambda self, **_: await_exit(self, 0)
