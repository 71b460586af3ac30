"""The memory of an idle minion, and the CPU time of a highstate that changes nothing.

salt-minion and `hostctl minion` take turns under one hostctl master, with the same key and tree.
"""

import argparse
import contextlib
import getpass
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from master import PORT, master
from measure import environment
from sessions import cpu_ms, mib

STATES = """
{% for number in range(COUNT) %}
OUT/{{ number }}.conf:
  file.managed:
    - source: salt://conf/{{ number }}.conf
    - template: jinja
    - makedirs: true
    - context: {number: {{ number }}}
{% endfor %}
reload:
  cmd.run:
    - name: 'true'
    - onchanges: [file: OUT/0.conf]
"""


def write_tree(site: Path, count: int) -> None:
    states = STATES.replace("COUNT", str(count)).replace("OUT", str(site / "out"))
    (site / "states/conf").mkdir()
    (site / "states/top.sls").write_text("base: {'*': [a]}")
    (site / "states/a.sls").write_text(states)
    for number in range(count):
        text = f"name = {{{{ pillar.node }}}}-{number}\nport = {{{{ 8000 + number }}}}\n"
        (site / f"states/conf/{number}.conf").write_text(text)


def send(hostctl: str, site: Path, *words: str) -> Any:
    line = [hostctl, "exec", "-c", str(site), "--out=json", "web1", *words]
    done = subprocess.run(line, capture_output=True)
    return json.loads(done.stdout)["web1"] if done.returncode == 0 else None


@contextlib.contextmanager
def minion(command: list[str], hostctl: str, site: Path, config: Path) -> Iterator[int]:
    line = [*command, "-c", str(config), "-l", "quiet"]
    process = subprocess.Popen(line, env=environment(config), start_new_session=True)
    try:
        while send(hostctl, site, "test.ping") is not True:
            time.sleep(0.5)
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def resident(pid: int) -> str:
    time.sleep(15)
    whole, own = mib(pid, "status", "VmRSS"), mib(pid, "status", "RssAnon")
    return f"{whole:.1f} MiB resident ({own:.1f} not backed by files)"


def highstate_ms(hostctl: str, site: Path, pid: int, runs: int) -> float:
    """The CPU time of one run, less what the minion spends when it is idle."""
    send(hostctl, site, "state.apply")
    time.sleep(3)
    before = cpu_ms(pid)
    time.sleep(3)
    idle = (cpu_ms(pid) - before) / 3
    start, before = time.monotonic(), cpu_ms(pid)
    for _ in range(runs):
        states = send(hostctl, site, "state.apply")
        if not states or any(state["changes"] or not state["result"] for state in states.values()):
            sys.exit("a run failed, or changed something")
    # A job's time counts once the minion has waited for its process.
    time.sleep(3)
    return (cpu_ms(pid) - before - idle * (time.monotonic() - start)) / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-minion", default="salt-minion")
    parser.add_argument("--files", type=int, default=50)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=10_000)
    options = parser.parse_args()
    ours = options.hostctl
    with (
        master([ours, "serve", "--salt-minions"]) as (_, site),
        tempfile.TemporaryDirectory() as own,
    ):
        write_tree(site, options.files)
        settings = {"id": "web1", "master": "127.0.0.1", "master_port": PORT, "root_dir": own}
        Path(own, "minion").write_text(json.dumps(settings | {"user": getpass.getuser()}))
        costs = []
        for command in [options.salt_minion], [ours, "minion"]:
            with minion(command, ours, site, Path(own)) as pid:
                print(f"{Path(command[0]).name}: {resident(pid)} when idle")
                costs.append(highstate_ms(ours, site, pid, options.runs))
                print(f"  {costs[-1]:.0f} ms of CPU for {options.files + 1} states")
                if command[0] == ours:
                    if not all(send(ours, site, "test.ping") for _ in range(options.jobs)):
                        sys.exit("a ping was lost")
                    print(f"  {resident(pid)} after {options.jobs} more jobs")
        print(f"{costs[0] / costs[1]:.0f} times less CPU")


if __name__ == "__main__":
    main()
