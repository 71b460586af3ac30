"""The CPU time and peak memory of a whole process."""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    output: object
    cpu_ms: float


def environment(home: Path) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}


def use_one_core() -> None:
    """On a shared host, each core's speed changes with its neighbour's load. Both sides use one."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def run(command: list[str], home: Path) -> Run:
    """Runs a command that prints JSON. Its children count too."""
    use_one_core()
    process = subprocess.Popen(command, env=environment(home), stdout=subprocess.PIPE)
    assert process.stdout
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(json.loads(printed), 1000 * (usage.ru_utime + usage.ru_stime))


def peak_mib(command: list[str], home: Path) -> float:
    # A child forked from Python would report Python's own memory as its peak.
    timed = ["/usr/bin/time", "--format=%M", *command]
    finished = subprocess.run(timed, env=environment(home), capture_output=True, check=True)
    return int(finished.stderr.split()[-1]) / 1024


def report(name: str, runs: list[Run], peak: float) -> float:
    cpu_ms = statistics.median(each.cpu_ms for each in runs)
    print(f"{name}: first {runs[0].cpu_ms:.1f} ms, median {cpu_ms:.1f} ms, peak {peak:.0f} MiB")
    return cpu_ms
