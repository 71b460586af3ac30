"""Runs example-shop in booted containers. In tests/oracle, as root:

    python3 -m move ROOT HOSTCTL PLUGINS [--salt SITE_PACKAGES]

Alone, hostctl builds the site on four machines. With --salt, Salt builds it on five, hostctl takes
it over a step at a time and gives it back, and then hostctl builds it anew. Each end state must be
Salt's, and each second run must be quiet.
"""

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .fleet import Fleet
from .shop import INSTALL_SALT, Shop

CHECKOUT = Path(__file__).resolve().parents[3]
SMALL = ("salt", "lb1", "db1", "app1")

# A pull request's checks. The mine's certificate can only come from a machine, so it has a fixture.
IN_CI = r"""
cp -r /srv/shop /tmp/ci; cd /tmp/ci
salt '*' grains.items --static --out json >fleet.json
sed -i 's|/srv/shop/|/tmp/ci/|' master
echo "fixtures: {x509.get_pem_entry: {'*': a certificate}}" >>master
git init --quiet; git add .; git -c user.name=ci -c user.email=ci@shop.test commit --quiet -m site
hostctl doctor -c . --inventory fleet.json
hostctl check -c . --inventory fleet.json --strict
sed -i 's/server: 20s/server: 25s/' pillar/lb.sls
hostctl diff HEAD -c . --inventory fleet.json || [ $? = 1 ]
"""


def say(text: str) -> None:
    print(time.strftime("%T"), text, flush=True)


@contextmanager
def booted(options: argparse.Namespace, hosts: tuple[str, ...]) -> Iterator[Shop]:
    volumes = {
        "/checkout": CHECKOUT,
        "/usr/local/bin/hostctl": options.hostctl.resolve(),
        "/usr/local/lib/hostctl/plugins": options.plugins.resolve(),
        "/usr/local/lib/systemd/system": CHECKOUT / "deploy",
    }
    if options.salt:
        volumes["/opt/salt/lib/python3.11/site-packages"] = options.salt.resolve()
    fleet = Fleet(f"shop{os.getpid()}", hosts)
    try:
        fleet.boot(options.root.resolve(), volumes)
        if options.salt:
            fleet.everywhere(INSTALL_SALT)
        yield Shop(fleet)
    except BaseException:
        say(f"the containers are {fleet.name}-*" if options.keep else "failed")
        if not options.keep:
            fleet.remove()
        raise
    fleet.remove()


def is_same(shop: Shop, wanted: list[str], when: str) -> bool:
    shop.require_quiet()
    differences = shop.differences(wanted)
    verdict = "\n".join(["differs:", *differences]) if differences else "is Salt's"
    say(f"{when}, the second run is quiet and the end state {verdict}")
    return not differences


def move(shop: Shop, wanted: list[str]) -> Iterator[bool]:
    report = shop.operate(IN_CI)
    assert "1 of 5 minions changed" in report and "timeout server 25s" in report, report
    say("in CI, doctor and check find nothing, and diff shows an edit")

    shop.use_master("hostctl")
    shop.wait_for_minions()
    shop.renew_certificate("lb1")
    yield is_same(shop, wanted, "under hostctl's master")

    # Each maker's minion has a certificate signed by the other's.
    shop.use_minions("hostctl", ["lb1"])
    shop.wait_for_minions()
    shop.renew_certificate("lb1")
    shop.use_minions("hostctl", ["salt", *shop.apps])
    shop.wait_for_minions()
    shop.renew_certificate("db1")
    shop.use_minions("hostctl", ["db1"])
    shop.wait_for_minions()
    shop.work_a_day()
    yield is_same(shop, wanted, "with hostctl's minions")

    shop.use_master("salt")
    shop.wait_for_minions()
    shop.renew_certificate("db1")
    yield is_same(shop, wanted, "with hostctl's minions under Salt's master")

    shop.use_minions("salt", shop.fleet.hosts)
    shop.wait_for_minions()
    yield is_same(shop, wanted, "back under Salt")


def compare(options: argparse.Namespace) -> bool:
    with booted(options, (*SMALL, "app2")) as shop:
        shop.build("salt")
        shop.work_a_day()
        shop.require_quiet()
        wanted = shop.end_state()
        say(f"Salt has built the site; its end state has {len(wanted)} lines")
        verdicts = list(move(shop, wanted))
    with booted(options, (*SMALL, "app2")) as shop:
        shop.build("hostctl")
        shop.work_a_day()
        verdicts.append(is_same(shop, wanted, "built anew by hostctl"))
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("root", type=Path, help="the root `tools` of tests/machines/run")
    parser.add_argument("hostctl", type=Path, help="the program")
    parser.add_argument("plugins", type=Path, help="lib/hostctl/plugins of packaging/stage-python")
    parser.add_argument("--salt", type=Path, help="the site-packages of a Python 3.11 with Salt")
    parser.add_argument("--keep", action="store_true", help="leave the containers after a failure")
    options = parser.parse_args()
    os.environ.setdefault("CONTAINERS_CONF", str(CHECKOUT / "tests/machines/containers.conf"))
    if options.salt:
        raise SystemExit(0 if compare(options) else 1)
    with booted(options, SMALL) as shop:
        shop.build("hostctl")
        shop.require_quiet()
        say("hostctl has built the site, and the second run is quiet")
        shop.deploy_and_roll_back()
        say("a release has been rolled out and back")


main()
