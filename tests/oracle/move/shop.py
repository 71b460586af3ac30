"""What an operator does with example-shop, in the same words under either master."""

import difflib
import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from .fleet import Fleet, wait_for

Maker = Literal["salt", "hostctl"]

# Salt as its packages lay it out: a Python of its own, commands, and two units.
INSTALL_SALT = r"""
python3 -m venv --without-pip /opt/salt
for name in salt salt-call salt-key salt-master salt-minion salt-run; do
    main=$(echo "$name" | sed 's/^salt$/salt_main/; s/-/_/')
    printf '#!/opt/salt/bin/python\nimport salt.scripts\nsalt.scripts.%s()\n' "$main" |
        install /dev/stdin "/usr/bin/$name"
done
for name in salt-master salt-minion; do
    printf '[Service]\nExecStart=/usr/bin/%s\n[Install]\nWantedBy=multi-user.target\n' "$name" \
        >"/lib/systemd/system/$name.service"
done
systemctl daemon-reload
apt-get update --quiet=2
apt-get install --quiet=2 --no-install-recommends dbus iproute2
systemctl start dbus
"""

INSTALL_MASTER = r"""
cp -r /checkout/example-shop /srv/shop
cp /srv/shop/master /etc/salt/master
printf 'worker_threads: 3\ntimeout: 30\ngather_job_timeout: 30\n' >/etc/salt/master.d/slow.conf
/srv/shop/encrypt-secrets /etc/salt/gpgkeys 'tea & "b1scuits"'
mkdir /opt/hostctl
for name in salt salt-key salt-run; do ln -s /usr/local/bin/hostctl "/opt/hostctl/$name"; done
"""

FETCH_PAGE = """
import http.client, socket, ssl
connection = http.client.HTTPConnection("lb1.shop.test")
trust = ssl.create_default_context(cafile="/etc/pki/ca.crt")
plain = socket.create_connection(("lb1.shop.test", 443), 5)
connection.sock = trust.wrap_socket(plain, server_hostname="lb1.shop.test")
connection.request("GET", "/")
print(connection.getresponse().read().decode())
"""


@dataclass
class Shop:
    fleet: Fleet
    master: Maker = "salt"

    @property
    def apps(self) -> list[str]:
        return [host for host in self.fleet.hosts if host.startswith("app")]

    def _on_master(self, line: str) -> str:
        return f"PATH=/opt/hostctl:$PATH; {line}" if self.master == "hostctl" else line

    def operate(self, line: str) -> str:
        """Runs `salt`, `salt-key` or `salt-run`, from the maker of the present master."""
        return self.fleet.sh("salt", self._on_master(line))

    def use_master(self, maker: Maker) -> None:
        self.master = maker
        self.fleet.succeeds("salt", "systemctl stop salt-master hostctl-shop")
        ours = "systemd-run --collect --unit hostctl-shop hostctl serve -c /etc/salt --salt-minions"
        self.fleet.sh("salt", ours if maker == "hostctl" else "systemctl start salt-master")

    def use_minions(self, maker: Maker, hosts: Iterable[str]) -> None:
        other = "salt" if maker == "hostctl" else "hostctl"
        for host in hosts:
            self.fleet.succeeds(host, f"systemctl disable {other}-minion")
            self.fleet.sh(host, f"systemctl enable --now {maker}-minion")

    def wait_for_minions(self, accepts_keys: bool = False) -> None:
        listed = ",".join(self.fleet.hosts)
        line = f"[ $(salt -t 3 -L {listed} test.ping | grep -c True) = {len(self.fleet.hosts)} ]"
        if accepts_keys:
            accepted = f"[ $(salt-key -l accepted | wc -l) -gt {len(self.fleet.hosts)} ]"
            self.fleet.wait("salt", self._on_master(f"salt-key -A -y || true; {accepted}"))
        self.fleet.wait("salt", self._on_master(line))

    def build(self, maker: Maker) -> None:
        self.fleet.sh("salt", INSTALL_MASTER)
        self.use_master(maker)
        self.use_minions(maker, self.fleet.hosts)
        self.wait_for_minions(accepts_keys=True)
        self.operate("salt-run state.orchestrate orch.site")
        self.wait_for_page("1.0")

    def highstate(self, target: str = "*") -> dict[str, list[str]]:
        """The states that changed something, for each minion where any did."""
        line = f"salt '{target}' state.apply queue=True --static --out json"
        runs: dict[str, dict[str, Any]] = json.loads(self.operate(line))
        assert target != "*" or set(runs) == set(self.fleet.hosts), runs.keys()
        changed = {
            host: sorted({state["__id__"] for state in run.values() if state["changes"]})
            for host, run in runs.items()
        }
        return {host: states for host, states in changed.items() if states}

    def require_quiet(self) -> None:
        changed = self.highstate()
        assert not changed, f"a run that should be quiet changed {changed}"

    def wait_for_page(self, release: str) -> None:
        """Waits until each application server has answered through the load balancer."""
        page = {"currency": "EUR", "page_size": 20, "products": ["tea"], "release": release}
        awaited = [{**page, "host": host} for host in self.apps]
        fetch = f"python3 -c {shlex.quote(FETCH_PAGE)} | grep '^{{' || echo null"

        def have_all_answered() -> bool:
            answer = self.fleet.json("salt", fetch)
            awaited[:] = [each for each in awaited if each != answer]
            return not awaited

        wait_for(f"the shop serves release {release}", have_all_answered)

    def renew_certificate(self, host: str) -> None:
        self.fleet.sh(host, "rm /etc/pki/server.crt")
        changed = self.highstate(host)
        assert "/etc/pki/server.crt" in changed[host], changed

    def deploy_and_roll_back(self) -> None:
        self.operate("salt-run state.orchestrate orch.deploy pillar='{release: 1.1}'")
        self.wait_for_page("1.1")
        assert sorted(self.highstate("app*")) == self.apps
        self.wait_for_page("1.0")

    def crash_and_revive(self) -> None:
        # The beacon is silent for a moment after a run, and must first see the service running.
        self.fleet.sh("app1", "sleep 6; systemctl kill --signal KILL shop; sleep 1")
        self.fleet.wait("app1", "systemctl is-active shop")
        self.wait_for_page("1.0")

    def work_a_day(self) -> None:
        self.renew_certificate("lb1")
        self.deploy_and_roll_back()
        self.crash_and_revive()

    def end_state(self) -> list[str]:
        outputs = self.fleet.everywhere("python3 /checkout/tests/oracle/move/end_state.py")
        return [f"{host} {line}" for host, text in outputs.items() for line in text.splitlines()]

    def differences(self, wanted: list[str]) -> list[str]:
        return list(difflib.unified_diff(wanted, self.end_state(), "salt", "now", lineterm="", n=0))
