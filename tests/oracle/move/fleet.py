"""Booted containers on a network of their own, each with both Salt and hostctl installed."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOSTS = ("salt", "lb1", "app1", "app2", "db1")

# Salt as its packages lay it out: a Python of its own, commands, and two units.
INSTALL_SALT = r"""
python3 -m venv --without-pip /opt/salt
for name in salt salt-call salt-key salt-master salt-minion salt-run; do
    main=$(echo "$name" | sed 's/^salt$/salt_main/; s/-/_/')
    printf '#!/opt/salt/bin/python\nimport salt.scripts\nif __name__ == "__main__": salt.scripts.%s()\n' \
        "$main" | install /dev/stdin "/usr/bin/$name"
done
for name in salt-master salt-minion; do
    printf '[Service]\nExecStart=/usr/bin/%s\nLimitNOFILE=1024\n[Install]\nWantedBy=multi-user.target\n' \
        "$name" >"/lib/systemd/system/$name.service"
done
mkdir -p /etc/salt/master.d /etc/salt/minion.d
echo 'master: salt' >/etc/salt/minion
echo '10.77.0.1 salt' >>/etc/hosts
systemctl daemon-reload
"""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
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
    """The containers and network namespaces whose names start with `name`."""

    name: str

    def boot(self, root: Path, volumes: dict[str, Path]) -> None:
        switch = f"{self.name}-switch"
        run("ip", "netns", "add", switch)
        run("ip", "-n", switch, "link", "add", "bridge0", "up", "type", "bridge")
        for number, host in enumerate(HOSTS, 1):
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
        for host in HOSTS:
            self.wait(host, "systemctl is-active multi-user.target")
            self.sh(host, f"echo 127.0.0.1 localhost {host} >/etc/hosts; : >/etc/resolv.conf")
            self.sh(host, INSTALL_SALT)

    def remove(self) -> None:
        for host in (*HOSTS, "switch"):
            name = f"{self.name}-{host}"
            for command in "podman rm --force --time=0", "ip netns delete":
                subprocess.run([*command.split(), name], capture_output=True, check=False)

    def _exec(self, host: str, script: str) -> list[str]:
        return ["podman", "exec", f"{self.name}-{host}", "sh", "-ec", script]

    def sh(self, host: str, script: str) -> str:
        return run(*self._exec(host, script))

    def json(self, host: str, script: str) -> Any:
        return json.loads(self.sh(host, script))

    def succeeds(self, host: str, script: str) -> bool:
        done = subprocess.run(self._exec(host, script), capture_output=True, check=False)
        return done.returncode == 0

    def wait(self, host: str, script: str) -> None:
        wait_for(f"`{script}` succeeds on {host}", lambda: self.succeeds(host, script))
