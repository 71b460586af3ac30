"""Applies a batch of trials with one engine, in a throw-away copy of this machine.

`apply.compare` starts this in new mount, network and process namespaces. Every write goes to an
overlay in memory, which ends with them.
"""

import json
import os
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from apply import services, site_files
from apply.snapshot import Machine, Snapshot, prepare
from apply.trials import Trial

ENTER = """
    mount -t tmpfs none "$0"; cd "$0"; mkdir upper work root
    mount -t overlay none -o lowerdir=/,upperdir=upper,workdir=work root
    for path; do mkdir -p "root$path"; mount --bind -o ro "$path" "root$path"; done
    mount -t proc none root/proc; mount -t tmpfs none root/run; mount -t tmpfs none root/dev
    for name in null zero random urandom; do cp -a /dev/$name root/dev; done
    ln -s /proc/self/fd root/dev/fd; mkdir root/dev/shm; mount -t tmpfs none root/dev/shm
    mount -t sysfs none root/sys; ip link set lo up"""
SALT = Path(__file__).with_name("salt_apply.py").read_text()
ENVIRONMENT = {
    "HOME": "/root", "LANG": "C.UTF-8", "PATH": "/usr/sbin:/usr/bin", "SHELL": "/bin/sh",
    "PYTHONWARNINGS": "ignore",
}  # fmt: skip


@dataclass
class Run:
    """One trial's part of a preview or a real run."""

    results: list[bool | None]
    changes: list[bool]
    comment: str
    machine: Snapshot
    last_changes: dict[str, Any]
    """The changes of the last state, in full."""


@dataclass
class History:
    before: Snapshot
    runs: list[Run] = field(default_factory=list)
    """The preview and the two real runs."""
    refusal: str = ""


def result_of(ran: dict[tuple[str, ...], Any], function: str, state_id: str) -> Any:
    """Salt lists the `file` state inside an `x509` state apart, where hostctl has one result."""
    own = ran[function.split(".")[0], state_id]
    return own | {"changes": own["changes"] or ran.get(("file", state_id), own)["changes"]}


def write_states(trials: list[Trial]) -> None:
    high = {
        f"t{trial.number}{letter}": {
            state["fun"]: [{key: value} for key, value in state.items() if key != "fun"]
        }
        for trial in trials
        for letter, state in zip("abc", trial.states, strict=False)
    }
    lines = [f"{name}: {json.dumps(state, ensure_ascii=False)}\n" for name, state in high.items()]
    (site_files.SITE / "states/s.sls").write_text("#!yaml\n" + "".join(lines))


def start(hostctl: str, is_preview: bool) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", SALT, str(is_preview)]
    if hostctl:
        command = [hostctl, "call", "-c", "/site", "--out", "json", "state.apply", "s"]
        command.append(f"test={is_preview}")
    return subprocess.run(command, env=ENVIRONMENT, input="", capture_output=True, text=True)


def apply(trials: list[Trial], hostctl: str) -> dict[int, History]:
    site_files.write(trials)
    services.start(trials)
    for trial in trials:
        prepare(trial)
    machine = Machine()
    histories = {trial.number: History(machine.snapshot(trial)) for trial in trials}
    while len(histories[trials[0].number].runs) < 3:
        write_states(trials)
        done = start(hostctl, not histories[trials[0].number].runs)
        answer = json.loads(done.stdout)["local"] if done.stdout else None
        if not isinstance(answer, dict):
            # hostctl refuses a whole run for one wrong state, so the run is tried without those.
            for number, cause in re.findall(r"^error.*?'t(\d+)[abc]'(.*)", done.stderr, re.M):
                histories[int(number)].refusal = cause
            kept = [trial for trial in trials if not histories[trial.number].refusal]
            if len(kept) == len(trials):
                sys.exit(done.stderr)
            trials = kept
            continue
        ran = {tuple(key.split("_|-")[:2]): each for key, each in answer.items()}
        machine = Machine()
        for trial in trials:
            own = [
                result_of(ran, state["fun"], f"t{trial.number}{letter}")
                for letter, state in zip("abc", trial.states, strict=False)
            ]
            results, changes = (
                [each["result"] for each in own],
                [bool(each["changes"]) for each in own],
            )
            comment, last_changes = str(own[-1]["comment"]), own[-1]["changes"]
            run = Run(results, changes, comment, machine.snapshot(trial), last_changes)
            histories[trial.number].runs.append(run)
    return histories


def main() -> None:
    scratch, hostctl, salt = sys.argv[1:]
    ENVIRONMENT.update({"PYTHONPATH": salt} if salt else {})
    if os.getpid() != 1:
        sys.exit("this must run in namespaces of its own")
    shared = {sys.prefix, os.path.dirname(hostctl) or sys.prefix, salt or sys.prefix}
    trials = pickle.load(sys.stdin.buffer)
    subprocess.run(["sh", "-ec", ENTER, scratch, *shared], check=True)
    os.chroot(f"{scratch}/root")
    os.chdir("/")
    os.umask(0o022)
    pickle.dump(apply(trials, hostctl), sys.stdout.buffer)
