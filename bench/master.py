"""The cost of a minion's requests to salt-master and to hostctl, and a large fleet on hostctl."""

import argparse
import contextlib
import getpass
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import environment
from sessions import cpu_ms, mib

PORT = 14506
COUNTS = {"pillar": 60, "file": 2000, "return": 1000}


def write_site(site: Path) -> None:
    config = {
        "interface": "127.0.0.1",
        "ret_port": PORT,
        "publish_port": PORT - 1,
        "auto_accept": True,
        "user": getpass.getuser(),
        "root_dir": str(site / "root"),
        "file_roots": {"base": [str(site / "states")]},
        "pillar_roots": {"base": [str(site / "pillar")]},
        "serve": {"listen": "127.0.0.1:0", "audit_log": str(site / "audit.log")},
    }
    files = {
        "master": json.dumps(config),
        "states/file": "x" * 4096,
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": "node: {{ grains.id }}",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)


@contextlib.contextmanager
def master(command: list[str]) -> Iterator[tuple[int, Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        write_site(site)
        line = [*command, "-c", scratch, "-l", "error"]
        process = subprocess.Popen(line, env=environment(site), start_new_session=True)
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", PORT)):
                    break
                time.sleep(0.2)
            yield process.pid, site
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Minions:
    def __init__(self, program: str, count: int) -> None:
        line = [program, str(PORT), str(count)]
        self.process = subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.expect("ready")

    def expect(self, word: str) -> None:
        assert self.process.stdout
        if self.process.stdout.readline().strip() != word:
            sys.exit("the minions failed")

    def send(self, kind: str, count: int) -> None:
        print(kind, count, file=self.process.stdin, flush=True)
        self.expect("done")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def costs(command: list[str], program: str, scale: int) -> dict[str, float]:
    """The CPU time of one request of each kind, less what the master spends when it is idle."""
    with master(command) as (pid, _), contextlib.closing(Minions(program, 1)) as minions:
        for kind in COUNTS:
            minions.send(kind, 20)
        before = cpu_ms(pid)
        time.sleep(3)
        idle, found = (cpu_ms(pid) - before) / 3, {}
        for kind, count in COUNTS.items():
            start, before = time.monotonic(), cpu_ms(pid)
            minions.send(kind, count * scale)
            spent = cpu_ms(pid) - before - idle * (time.monotonic() - start)
            found[kind] = spent / (count * scale)
        print(f"{Path(command[0]).name}: {mib(pid, 'smaps_rollup', 'Pss'):.0f} MiB (PSS)")
        return found


def fleet(command: list[str], program: str, count: int) -> None:
    with master(command) as (pid, site):
        start = time.monotonic()
        with contextlib.closing(Minions(program, count)):
            print(f"{count} minions signed in and had pillar in {time.monotonic() - start:.1f} s")
            time.sleep(2)
            for _ in range(3):
                start = time.monotonic()
                ping = [command[0], "exec", "-c", str(site), "--out=json", "*", "test.ping"]
                answers = json.loads(subprocess.run(ping, capture_output=True, check=True).stdout)
                if list(answers.values()) != [True] * count:
                    sys.exit("not all have answered")
                print(f"all answered a ping in {time.monotonic() - start:.2f} s")
            print(f"peak {mib(pid, 'status', 'VmHWM'):.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--built", default="target/release", help="has hostctl and examples/")
    parser.add_argument("--minions", type=int, default=5000)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    ours = [f"{options.built}/hostctl", "serve", "--salt-minions"]
    program = f"{options.built}/examples/simulated-minions"
    # The clock counts in steps of 10 ms, so hostctl needs more requests.
    salts, own = costs(["salt-master"], program, 1), costs(ours, program, 5)
    for kind in COUNTS:
        ratio = salts[kind] / own[kind]
        print(
            f"{kind}: Salt {salts[kind]:.2f} ms, hostctl {own[kind]:.3f} ms, {ratio:.0f} times less"
        )
    fleet(ours, program, options.minions)


if __name__ == "__main__":
    main()
