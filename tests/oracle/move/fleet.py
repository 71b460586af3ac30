"""Booted containers on a network of their own."""

import json
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SET_UP = r"""
printf '127.0.0.1 localhost\n127.0.1.1 %s\n10.77.0.1 salt\n' "$(hostname)" >/etc/hosts
: >/etc/resolv.conf
echo 'deb [trusted=yes] file:/shop ./' >/etc/apt/sources.list
# This setting of HAProxy's unit needs a privilege that the container lacks.
mkdir -p /lib/systemd/system/haproxy.service.d /etc/salt/master.d /etc/salt/minion.d
printf '[Service]\nBindReadOnlyPaths=\n' >/lib/systemd/system/haproxy.service.d/container.conf
printf 'master: salt\nacceptance_wait_time: 2\n' >/etc/salt/minion
"""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=900)
    if done.returncode:
        raise SystemExit(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def wait_for(what: str, holds: Callable[[], object], seconds: int = 300) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting until {what}")
        time.sleep(1)


@dataclass
class Fleet:
    """The containers and network namespaces whose names start with `name`.

    The first host is the master, and the hosts have the addresses 10.77.0.1 and upwards.
    """

    name: str
    hosts: tuple[str, ...]

    def boot(self, root: Path, volumes: dict[str, Path]) -> None:
        switch = f"{self.name}-switch"
        run("ip", "netns", "add", switch)
        run("ip", "-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        for number, host in enumerate(self.hosts, 1):
            name = f"{self.name}-{host}"
            run("ip", "netns", "add", name)
            cable = f"link add to-{host} up master bridge0 type veth peer eth0 netns {name}"
            run("ip", "-n", switch, *cable.split())
            run("ip", "-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
            for device in "lo", "eth0":
                run("ip", "-n", name, "link", "set", device, "up")
            run(
                *("podman", "run", "--detach", f"--name={name}", f"--hostname={host}"),
                *(f"--network=ns:/run/netns/{name}", "--no-hosts", "--dns=none"),
                *("--http-proxy=false", "--cap-add=NET_ADMIN,NET_RAW"),
                "--security-opt=unmask=/proc/sys",
                *(f"--volume={ours}:{theirs}:ro" for theirs, ours in volumes.items()),
                *("--rootfs", f"{root}:O", "/lib/systemd/systemd"),
            )
        for host in self.hosts:
            self.wait(host, "systemctl is-active multi-user.target")
        self.everywhere(SET_UP)

    def remove(self) -> None:
        for host in (*self.hosts, "switch"):
            name = f"{self.name}-{host}"
            for command in "podman rm --force --time=0", "ip netns delete":
                subprocess.run([*command.split(), name], capture_output=True, check=False)

    def _exec(self, host: str, script: str) -> list[str]:
        return ["podman", "exec", f"{self.name}-{host}", "sh", "-ec", script]

    def sh(self, host: str, script: str) -> str:
        return run(*self._exec(host, script))

    def everywhere(self, script: str) -> dict[str, str]:
        with ThreadPoolExecutor(len(self.hosts)) as pool:
            outputs = pool.map(lambda host: self.sh(host, script), self.hosts)
            return dict(zip(self.hosts, outputs, strict=True))

    def json(self, host: str, script: str) -> Any:
        return json.loads(self.sh(host, script))

    def succeeds(self, host: str, script: str) -> bool:
        done = subprocess.run(self._exec(host, script), capture_output=True, check=False)
        return done.returncode == 0

    def wait(self, host: str, script: str) -> None:
        wait_for(f"`{script}` succeeds on {host}", lambda: self.succeeds(host, script))
