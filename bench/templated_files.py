"""Times a quiet run of templated files beside salt-call, and at ten times the size."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import Run, peak_mib, report, run

STATES = """\
{% for number in range(COUNT) %}
OUT/{{ number }}.conf:
  file.managed:
    - source: salt://files/service.conf
    - template: jinja
    - mode: '0640'
    - makedirs: true
    - context: {number: {{ number }}}
{% endfor %}
"""

TEMPLATE = """\
{% from 'map.jinja' import service with context -%}
# {{ name }} on {{ grains.id }}
port = {{ service.port + number }}
{% for key, value in service.options | dictsort -%}
{{ key }} = {{ value }}
{% endfor -%}
"""

MAP = """\
{% set service = salt['grains.filter_by'](
    {'default': {'port': 8000}}, merge=salt['pillar.get']('service')) %}
"""


def write_files(site: Path, files: dict[str, str]) -> list[str]:
    """Writes a site with the SLS `many` and `service`. Gives both programs' arguments."""
    common = {
        "minion": f"id: web1\nfile_client: local\nroot_dir: {site}/root\n"
        f"file_roots: {{base: [{site}/states]}}\npillar_roots: {{base: [{site}/pillar]}}\n",
        "states/top.sls": "base: {'*': [many]}\n",
        "pillar/top.sls": "base: {'*': [service]}\n",
    }
    for name, text in (common | files).items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    return ["--local", "state.apply", "-c", str(site), "--out", "json"]


def write_site(site: Path, count: int) -> list[str]:
    options = "".join(f"    option{index}: value{index}\n" for index in range(10))
    files = {
        "states/many.sls": STATES.replace("COUNT", str(count)).replace("OUT", f"{site}/out"),
        "states/map.jinja": MAP,
        "states/files/service.conf": TEMPLATE,
        "pillar/service.sls": f"service:\n  options:\n{options}",
    }
    return write_files(site, files)


def quiet_run(command: list[str], home: Path, count: int) -> Run:
    finished = run(command, home)
    assert isinstance(finished.output, dict)
    states = finished.output["local"].values()
    if sum(state["result"] and not state["changes"] for state in states) != count:
        sys.exit(f"{command[0]} did not find all {count} files in order")
    return finished


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-call", default="salt-call")
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    count = options.files
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        small, large = write_site(home / "small", count), write_site(home / "large", 10 * count)
        # hostctl writes the files, so Salt's quiet run also shows that their content is Salt's.
        contenders = {
            f"salt-call, {count}": ([options.salt_call, *small], count),
            f"hostctl, {count}": ([options.hostctl, "call", *small], count),
            f"hostctl, {10 * count}": ([options.hostctl, "call", *large], 10 * count),
        }
        for command, _ in list(contenders.values())[1:]:
            run(command, home)
        rounds = [
            [quiet_run(command, home, files) for command, files in contenders.values()]
            for _ in range(options.runs)
        ]
        salt, own, tenfold = (
            report(name, [runs[index] for runs in rounds], peak_mib(command, home))
            for index, (name, (command, _)) in enumerate(contenders.items())
        )
    print(f"{salt / own:.0f} times less CPU; ten times the files take {tenfold / own:.1f} times")


if __name__ == "__main__":
    main()
