"""A fleet asks a server for its pillar at once. The server's CPU time is set beside Salt's."""

import argparse
import asyncio
import json
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from fleet import usual_grains, write_inventory
from generate import write_site
from measure import run
from serving import Server, connect, serving

SAMPLE = 25

# The client chooses the key exchange, and its cost differs. Most clients choose X25519.
CONNECTIONS = {"plain": None, "TLS with X25519": "X25519", "TLS with P-384": "secp384r1"}


async def burst(server: Server, minions: dict[str, Any]) -> dict[str, object]:
    token, handshakes = server.token("default"), asyncio.Semaphore(200)

    async def pillar(name: str, everyone: asyncio.Barrier) -> object:
        async with handshakes:
            caller = await connect(server)
        await everyone.wait()
        status, body = await caller.ask(token, f"minions/{name}/pillar", {"grains": minions[name]})
        caller.writer.transport.abort()
        answer = json.loads(body)
        if status != 200 or answer["app0"]["config"]["settings"]["node"] != name:
            sys.exit(f"{name} got {status}: {answer}")
        return answer

    everyone = asyncio.Barrier(len(minions))
    answers = await asyncio.gather(*(pillar(name, everyone) for name in minions))
    return dict(zip(minions, answers, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--minions", type=int, default=5000)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    cores = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as scratch:
        site, inventory = Path(scratch), Path(scratch, "fleet.json")
        write_site(site, 15, 3)
        with (site / "master").open("w") as master:
            # The first connections are idle until this one process has made the last.
            patient = {"serve": {"request_seconds": 120}}
            json.dump(json.loads((site / "minion").read_text()) | patient, master)
        write_inventory(inventory, options.minions, usual_grains())
        script = str(Path(__file__).with_name("salt_warm.py"))
        salts = run([sys.executable, script, scratch, str(inventory), str(SAMPLE)], site).output
        assert isinstance(salts, dict)
        salt_ms = statistics.median(salts["pillar_ms"])
        print(f"Salt: {salt_ms:.0f} ms for each pillar")
        for name, curve in CONNECTIONS.items():
            # The server inherits the one core that Salt had.
            os.sched_setaffinity(0, {min(cores)})
            with serving(options.hostctl, site, curve) as server:
                os.sched_setaffinity(0, {max(cores)})
                start = time.monotonic()
                answers = asyncio.run(burst(server, json.loads(inventory.read_text())))
                each, peak = server.cpu_ms() / options.minions, server.mib("VmHWM")
            if any(answers[id_] != own["pillar"] for id_, own in salts["results"].items()):
                sys.exit("the answers differ")
            print(f"{name}: {each:.2f} ms each,", end=" ")
            print(f"{salt_ms / each:.0f} times less;", end=" ")
            print(f"{time.monotonic() - start:.1f} s in all, peak {peak:.0f} MiB")


if __name__ == "__main__":
    main()
