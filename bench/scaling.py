"""Shows how CPU time and memory grow when one dimension of a site grows tenfold, twice.

It fails if ten times the size takes more than 15 times as long.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from dimensions import DIMENSIONS, Dimension
from measure import environment, use_one_core
from serving import serving

MAX_GROWTH = 15
ROOTS = "file_roots: {base: [SITE/states]}\npillar_roots: {base: [SITE/pillar]}\n"


def write_site(site: Path, dimension: Dimension, count: int) -> None:
    files = {"grains.json": "{}", "pillar/top.sls": "", "states/top.sls": ""}
    files |= dimension.make(count)
    files["minion"] = "id: web1\nroot_dir: SITE/root\n" + ROOTS + files.get("minion", "")
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text.replace("SITE", str(site)))


def cost(hostctl: str, site: Path, dimension: Dimension) -> tuple[float, float]:
    """CPU milliseconds and peak MiB of one run, or of a server until it listens."""
    arguments = dimension.command.split()
    if arguments[0] == "serve":
        with serving(hostctl, site) as server:
            return server.cpu_ms(), server.mib("VmHWM")
    arguments += ["-c", "."] + ([] if "--inventory" in arguments else ["--grains", "grains.json"])
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timed = ["/usr/bin/time", "--format=%M", hostctl, *arguments]
    done = subprocess.run(
        timed, cwd=site, env=environment(site), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != dimension.status:
        sys.exit(f"{dimension.make.__name__}: {done.stderr.decode()[:1000]}")
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 1000 * seconds, int(done.stderr.split()[-1]) / 1024


def least_cost(hostctl: str, dimension: Dimension, count: int, runs: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        write_site(Path(scratch), dimension, count)
        return min(cost(hostctl, Path(scratch), dimension) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", type=Path, default="target/release/hostctl")
    parser.add_argument("--factors", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the rows' names")
    options = parser.parse_args()
    hostctl, too_steep = str(options.hostctl.resolve()), []
    use_one_core()
    for dimension in DIMENSIONS:
        name = (
            dimension.make.__name__.replace("_", " ")
            .replace("require in", "`require_in`")
            .replace("sls", "SLS")
        )
        if options.only not in name:
            continue
        counts = [dimension.usual * factor for factor in options.factors]
        costs = [least_cost(hostctl, dimension, count, options.runs) for count in counts]
        cells = " | ".join(f"{cpu_ms:.0f} ms, {peak:.0f} MiB" for cpu_ms, peak in costs)
        print(f"| {dimension.usual:,} {name} | {cells} |", flush=True)
        if any(more[0] > MAX_GROWTH * less[0] for less, more in itertools.pairwise(costs)):
            too_steep.append(name)
    if too_steep:
        sys.exit(f"more than {MAX_GROWTH} times as long: {', '.join(too_steep)}")


if __name__ == "__main__":
    main()
