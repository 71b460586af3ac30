"""The CPU time and peak memory of a whole process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    output: object
    cpu_ms: float
    peak_mib: float


def run(command: list[str], home: Path) -> Run:
    """Runs a command that prints JSON. Its children count too."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    with tempfile.NamedTemporaryFile("r") as peak:
        # A child forked from Python would report Python's own memory as its peak.
        timed = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *command]
        process = subprocess.Popen(timed, env=environment, stdout=subprocess.PIPE)
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        cpu_ms = 1000 * (usage.ru_utime + usage.ru_stime)
        return Run(json.loads(printed), cpu_ms, int(peak.read()) / 1024)


def report(name: str, runs: list[Run]) -> float:
    cpu_ms = statistics.median(each.cpu_ms for each in runs)
    peak = max(each.peak_mib for each in runs)
    print(f"{name}: first {runs[0].cpu_ms:.1f} ms, median {cpu_ms:.1f} ms, peak {peak:.0f} MiB")
    return cpu_ms
