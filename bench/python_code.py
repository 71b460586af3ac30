"""Times a tree's Python beside salt-call: 100 custom states, and 1,000 calls from a template."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import peak_mib, report, run

STATE = """\
import os

import salt.utils.files


def present(name, text):
    result = {"name": name, "result": True, "changes": {}, "comment": "in place"}
    if os.path.isfile(name):
        with salt.utils.files.fopen(name) as file:
            if file.read() == text:
                return result
    with salt.utils.files.fopen(name, "w") as file:
        file.write(text)
    return result | {"changes": {"text": text}}
"""
MODULE = "def port(number):\n    return __salt__['pillar.get']('port', 8000) + number\n"
STATES = (
    "{% for n in range(100) %}\nOUT/{{ n }}: {note.present: [text: 'note {{ n }}']}\n{% endfor %}"
)
CALLS = (
    "a: {test.nop: [ports: [{% for n in range(COUNT) %}{{ salt['own.port'](n) }},{% endfor %}]]}"
)


def write_site(site: Path, plugins: Path) -> None:
    for name, text in {
        "minion": f"id: web1\nfile_client: local\nroot_dir: {site}/root\nplugin_dir: {plugins}\n"
        f"file_roots: {{base: [{site}/states]}}\npillar_roots: {{base: [{site}/pillar]}}\n",
        "pillar/top.sls": "base: {}\n",
        "states/_states/note.py": STATE,
        "states/_modules/own.py": MODULE,
        "states/notes.sls": STATES.replace("OUT", str(site)),
        "states/one.sls": CALLS.replace("COUNT", "1"),
        "states/many.sls": CALLS.replace("COUNT", "1000"),
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)


def outcome(output: object) -> object:
    assert isinstance(output, dict)
    states = output["local"]
    if isinstance(states, dict):
        return {key: (each["result"], each["changes"]) for key, each in states.items()}
    return [chunk["ports"] for chunk in states]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-call", default="salt-call")
    parser.add_argument(
        "--plugin-dir", default=Path.home() / ".local/share/hostctl/plugins", type=Path
    )
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        write_site(home, options.plugin_dir)
        common = ["--local", "-c", scratch, "--out", "json"]
        programs = {
            "salt-call": [options.salt_call, *common],
            "hostctl": [options.hostctl, "call", *common],
        }
        # These sync Salt's copy, compile the plugin and write the files.
        run([*programs["salt-call"], "saltutil.sync_all"], home)
        run([*programs["hostctl"], "state.apply", "notes"], home)
        for work, job in {
            "100 states": ["state.apply", "notes"],
            "1 call": ["state.show_low_sls", "one"],
            "1,000 calls": ["state.show_low_sls", "many"],
        }.items():
            rounds = [
                [run([*each, *job], home) for each in programs.values()]
                for _ in range(options.runs)
            ]
            if any(outcome(salt.output) != outcome(own.output) for salt, own in rounds):
                sys.exit(f"{work}: the answers differ")
            salt_ms, own_ms = (
                report(
                    f"{work}, {name}",
                    [runs[index] for runs in rounds],
                    peak_mib([*each, *job], home),
                )
                for index, (name, each) in enumerate(programs.items())
            )
            print(f"{work}: {salt_ms / own_ms:.1f} times less CPU")


if __name__ == "__main__":
    main()
