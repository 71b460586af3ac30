"""Times a fleet's pillar and lowstate beside Salt in one warm process, and compares a sample.

With --site, that folder's `minion` and `inventory.json` take the place of the generated site's.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from generate import write_site
from measure import environment, run, use_one_core

FAMILIES = [("Debian", "Debian"), ("Ubuntu", "Debian"), ("Rocky", "RedHat")]


def write_inventory(path: Path, count: int, like: list[dict[str, object]]) -> None:
    """Each minion has its own name and addresses, over one of the given sets of grains."""
    minions = {}
    for number in range(count):
        name, address = f"web{number}", f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
        own = {"id": name, "host": name, "fqdn": f"{name}.example.com", "ipv4": [address]}
        minions[name] = like[number % len(like)] | own
    path.write_text(json.dumps(minions))


def usual_grains() -> list[dict[str, object]]:
    rest = {"kernel": "Linux", "cpu_flags": [f"flag{number}" for number in range(100)]}
    rest |= {f"grain{number}": f"value {number}" for number in range(70)}
    return [
        {"os": os, "os_family": family, "num_cpus": cpus, **rest}
        for os, family in FAMILIES
        for cpus in (2, 4, 8, 16)
    ]


def cost(command: list[str], home: Path) -> tuple[float, float, float]:
    """CPU milliseconds, wall seconds and peak MiB, on one core. The output is dropped."""
    use_one_core()
    timed = ["/usr/bin/time", "--format=%U %S %e %M", *command]
    done = subprocess.run(
        timed, env=environment(home), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    user, system, wall, peak = map(float, done.stderr.split()[-4:])
    return 1000 * (user + system), wall, peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--site", type=Path)
    parser.add_argument("--minions", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--sample", type=int, default=13)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        site, inventory, like = options.site or home, home / "fleet.json", usual_grains()
        if options.site:
            like = list(json.loads((site / "inventory.json").read_text()).values())
        else:
            write_site(site, 15, 3)
        render = [options.hostctl, "render", "-c", str(site), "--inventory", str(inventory)]
        low = [*render, "--stage", "low", "--out", "jsonl"]
        write_inventory(home / "sample.json", options.sample, like)
        script = str(Path(__file__).with_name("salt_warm.py"))
        salt = [sys.executable, script, str(site), str(home / "sample.json"), "1000"]

        def time_salt() -> dict[str, Any]:
            output = run(salt, home).output
            assert isinstance(output, dict)
            return output

        salts = time_salt()
        write_inventory(inventory, options.sample, like)
        for part, flags in [("pillar", ["--root", "pillar"]), ("low", ["--stage", "low"])]:
            wanted = {name: result[part] for name, result in salts["results"].items()}
            if run([*render, *flags, "--out", "json"], home).output != wanted:
                sys.exit(f"the answers differ in {part}")
        print(f"{options.sample} minions are equal in both")
        for count, flags in [(500, ["--no-reuse"])] + [(count, []) for count in options.minions]:
            write_inventory(inventory, count, like)
            cpu_ms, wall, peak = cost(low + flags, home)
            # Salt runs before and after, so that both meet the same load on a shared machine.
            before, salts = salts, time_salt()
            salt_ms, each = statistics.median(before["cpu_ms"] + salts["cpu_ms"]), cpu_ms / count
            print(f"{count} minions {' '.join(flags)}: {each:.2f} ms each,", end=" ")
            print(f"Salt {salt_ms:.0f} ms, {salt_ms / each:.0f} times less;", end=" ")
            print(f"{wall:.1f} s in all, peak {peak:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
