"""Shows how CPU time and memory grow when one dimension of a site grows tenfold, twice."""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import peak_mib, run

Files = dict[str, str]


def states(count: int) -> Files:
    state = "s{0}:\n  test.nop:\n    - require: [s{1}]\n    - watch_in: [last]\n"
    chain = "".join(state.format(number + 1, number) for number in range(count))
    return {"states/a.sls": f"s0: test.nop\nlast: test.nop\n{chain}"}


def includes(count: int) -> Files:
    files = {f"states/i{number}.sls": f"s{number}: test.nop\n" for number in range(count)}
    return files | {"states/a.sls": json.dumps({"include": [f"i{n}" for n in range(count)]})}


def pillar_keys(count: int) -> Files:
    reads = "{% for key in pillar %}{{ salt['pillar.get'](key ~ ':port') }},{% endfor %}"
    return {
        "pillar/top.sls": "base: {'*': [a]}\n",
        "pillar/a.sls": "".join(f"key{number}: {{port: {number}}}\n" for number in range(count)),
        "states/a.sls": f"s:\n  test.nop:\n    - data: [{reads}]\n",
    }


def template_lines(count: int) -> Files:
    line = "{{% set v{0} = grains.id ~ {0} %}}      - {{{{ v{0} | upper }}}}\n"
    lines = "".join(line.format(number) for number in range(count))
    return {"states/a.sls": f"s:\n  test.nop:\n    - data:\n{lines}"}


def listed_files(count: int) -> Files:
    files = {f"states/d{number // 100}/f{number}.sls": "" for number in range(count)}
    return files | {"states/a.sls": "s: {test.nop: [data: {{ salt['cp.list_master']() | json }}]}"}


# Each with what is usual for a large site.
DIMENSIONS: list[tuple[Callable[[int], Files], int]] = [
    (states, 500),
    (includes, 100),
    (pillar_keys, 1000),
    (template_lines, 500),
    (listed_files, 1000),
]


def cost(hostctl: str, files: Files) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        for path, text in ({"grains.json": "{}", "pillar/none": ""} | files).items():
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_text(text)
        command = [hostctl, "render", "a", "--stage", "low", "--out", "json"]
        command += [f"--file-root={site}/states", f"--pillar-root={site}/pillar"]
        command += [f"--grains={site}/grains.json"]
        cpu_ms = statistics.median(run(command, site).cpu_ms for _ in range(3))
        return f"{cpu_ms:.0f} ms, {peak_mib(command, site):.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    hostctl = parser.parse_args().hostctl
    for make, usual in DIMENSIONS:
        costs = [cost(hostctl, make(usual * factor)) for factor in (1, 10, 100)]
        print(f"| {usual:,} {make.__name__.replace('_', ' ')} | {' | '.join(costs)} |")


if __name__ == "__main__":
    main()
