"""Loads a server of 100 tenants whose files and minions have the same names.

`soak` checks every answer while the trees change, and follows the server's memory. `noisy` compares
the others' latency with and without one tenant whose templates loop and hoard memory.
"""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from serving import Caller, Server, connect, serving

NAMES = [f"t{number}" for number in range(100)]
TOP = "base: {'*': [a]}"
NOISE = """
{% set all = [] %}
{% for a in range(99999) %}{% for b in range(99999) %}
{% if grains.id == 'hoards' %}{% do all.append(b ~ 'x' * 100000) %}{% endif %}
{%- endfor %}{% endfor %}
"""
FILES = {
    "pillar/top.sls": TOP,
    "pillar/a.sls": "{% include 'who' %}\nid: {{ grains.id }}\nasked: {{ grains.serial }}",
    "states/top.sls": TOP,
    "states/a.sls": "{% import_yaml 'who' as who %}\n'{{ who.is }} {{ pillar.id }}': test.nop",
}


def change(site: Path, name: str, root: str, version: int) -> None:
    (site / "next").write_text(f"is: {name} {root}\n# {version}\n")
    (site / "next").replace(site / name / root / "who")


def write_tenants(site: Path) -> None:
    tenants: dict[str, dict[str, object]] = {}
    for name in [*NAMES, "noisy"]:
        for path, text in FILES.items():
            (site / name / path).parent.mkdir(parents=True, exist_ok=True)
            (site / name / path).write_text(text)
        roots = {"file_roots": "states", "pillar_roots": "pillar"}
        tenants[name] = {key: {"base": [str(site / name / root)]} for key, root in roots.items()}
        for root in roots.values():
            change(site, name, root, 0)
        # The caches fill at once, so that any later growth is a leak.
        tenants[name] |= {"limits": {"reuse_mb": 0.1}}
    (site / "noisy/pillar/a.sls").write_text(NOISE)
    (site / "master").write_text(json.dumps({"tenants": tenants, "serve": {"memory_mb": 1024}}))


async def ask_and_check(caller: Caller, tokens: dict[str, str], serial: int) -> None:
    name, minion = random.choice(NAMES), f"m{random.randrange(10)}"
    question = {"grains": {"id": "m0", "serial": serial % 1000}}
    route = random.choice(["pillar", "states", "files"])
    if route == "files":
        status, body = await caller.ask(tokens[name], "files?path=who")
        is_own = body.startswith(f"is: {name} states\n".encode())
    else:
        status, body = await caller.ask(tokens[name], f"minions/{minion}/{route}", question)
        pillar = {"is": f"{name} pillar", "id": minion, "asked": serial % 1000}
        answer = json.loads(body)
        is_own = answer == pillar if route == "pillar" else [*answer] == [f"{name} states {minion}"]
    if status != 200 or not is_own:
        sys.exit(f"{route} of {name} {minion}: {status} {body!r}")


async def soak(server: Server, tokens: dict[str, str], answers: int, seconds: int) -> None:
    serials, start = itertools.count(), time.monotonic()

    async def load() -> None:
        caller = await connect(server)
        while (serial := next(serials)) < answers or time.monotonic() - start < seconds:
            await ask_and_check(caller, tokens, serial)
            if serial % 20 == 0:
                root = random.choice(["pillar", "states"])
                change(server.site, random.choice(NAMES), root, serial)

    callers = asyncio.gather(*(load() for _ in range(32)))
    while not (await asyncio.wait([callers], timeout=60))[0]:
        print(f"{time.monotonic() - start:.0f} s: {server.mib('RssAnon'):.0f} MiB", flush=True)
    await callers
    print(
        f"{next(serials) - 32} answers in {time.monotonic() - start:.0f} s, each its caller's own"
    )


async def latencies(server: Server, tokens: dict[str, str], seconds: int) -> list[float]:
    """Of 16 callers, who together ask about 300 times a second."""
    taken, end = [], time.monotonic() + seconds

    async def load() -> None:
        caller = await connect(server)
        while (start := time.monotonic()) < end:
            await ask_and_check(caller, tokens, random.randrange(1000))
            taken.append(1000 * (time.monotonic() - start))
            await asyncio.sleep(random.uniform(0, 0.1))

    await asyncio.gather(*(load() for _ in range(16)))
    return taken


async def noisy(server: Server, tokens: dict[str, str], seconds: int) -> None:
    ends: Counter[str] = Counter()

    async def make_noise(minion: str) -> None:
        caller = await connect(server)
        while True:
            _, body = await caller.ask(tokens["noisy"], f"minions/{minion}/pillar", {})
            ends[json.loads(body)["error"].split("(")[-1].split(")")[0]] += 1

    await latencies(server, tokens, 5)
    quiet = await latencies(server, tokens, seconds)
    noise = [
        asyncio.create_task(make_noise(minion)) for minion in ["loops", "hoards", "hoards"] * 8
    ]
    loud = await latencies(server, tokens, seconds)
    assert not any(task.done() for task in noise)
    for name, taken in [("quiet", quiet), ("noisy", loud)]:
        cuts = statistics.quantiles(taken, n=100)
        print(f"{name}: {len(taken)} answers, median {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms")
    print(f"the noisy tenant's ended by {dict(ends)}; peak {server.mib('VmHWM'):.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["soak", "noisy"])
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, help="default: 600 for soak, 30 for noisy")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_tenants(Path(scratch))
        with serving(options.hostctl, Path(scratch)) as server:
            tokens = {name: server.token(name) for name in [*NAMES, "noisy"]}
            if options.test == "soak":
                asyncio.run(soak(server, tokens, options.answers, options.seconds or 600))
            else:
                asyncio.run(noisy(server, tokens, options.seconds or 30))


if __name__ == "__main__":
    main()
