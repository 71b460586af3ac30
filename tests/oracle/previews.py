"""Previews whole sites with Salt and with hostctl, and compares each state's result.

A site's templates and conditions run their commands as root. So each preview gets a throw-away
copy of this machine, with no network.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from apply.worker import ENTER, ENVIRONMENT

States = dict[str, dict[str, Any]]
RUN = """
    mount -o remount,ro,bind root/sys; mount --bind -o ro root/proc/sys root/proc/sys
    exec chroot root """


def preview(command: list[str], config: Path, variables: dict[str, str]) -> States | str:
    """The results of the highstate or of the SLS in the file `sls`, or the error that ended it."""
    names = (config / "sls").read_text().split() if (config / "sls").exists() else []
    # Salt syncs the tree's own modules by itself only for a highstate.
    call = ["state.apply", *([",".join(names), "sync_mods=all"] if names else []), "test=True"]
    words = [*command, "-c", str(config), "-l", "quiet", "--out", "json", *call]
    namespaces = ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--fork"]
    script = f'command="$*"; set --; {ENTER}; {RUN} $command'
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*namespaces, "sh", "-ec", script, scratch, *words],
            env=ENVIRONMENT | variables,
            input="",
            capture_output=True,
            text=True,
        )
    try:
        answer = json.loads(done.stdout)["local"]
    except ValueError:
        answer = done.stderr
    return answer if isinstance(answer, dict) else str(answer)


def salts_preview(venv: str, config: Path, cache: Path | None) -> States | str:
    kept = cache and cache / f"{venv}{config}".replace("/", "_")
    if kept and kept.exists():
        answer: States | str = pickle.loads(kept.read_bytes())
        return answer
    answer = preview([f"{venv}/bin/salt-call", "--local"], config, {})
    if kept:
        kept.write_bytes(pickle.dumps(answer))
    return answer


def runs_no_states(answer: States | str) -> bool:
    return isinstance(answer, str) or "no_|-states_|-states_|-None" in answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", type=Path, required=True)
    parser.add_argument("--data", default="/root/.local/share", help="the plugins' XDG_DATA_HOME")
    parser.add_argument("--compiled", default="/root/.cache", help="hostctl's XDG_CACHE_HOME")
    parser.add_argument("--cache", type=Path, help="a folder that keeps Salt's answers")
    parser.add_argument(
        "--old-salt", help="a venv of Salt 3006, for a tree that this Salt cannot run whole"
    )
    parser.add_argument("configs", nargs="+", type=Path, help="folders with a `minion` file")
    options = parser.parse_args()
    command = [str(options.hostctl.resolve()), "call", "--allow", "commands"]
    variables = {"XDG_DATA_HOME": options.data, "XDG_CACHE_HOME": options.compiled}
    counts: Counter[str] = Counter()
    for config in map(Path.resolve, options.configs):
        salt = salts_preview(sys.prefix, config, options.cache)
        if options.old_salt and (runs_no_states(salt) or "was not found in SLS" in str(salt)):
            old = salts_preview(options.old_salt, config, options.cache)
            if not runs_no_states(old):
                salt = old
                counts["trees with Salt 3006"] += 1
        if isinstance(salt, str) or runs_no_states(salt):
            print(f"{config}: left out, since Salt runs no states: {str(salt)[:200]!r}")
            continue
        ours = preview(command, config, variables)
        if isinstance(ours, str):
            counts["in runs that hostctl refuses"] += len(salt)
            print(f"{config}: hostctl refuses {len(salt)} states: {ours!r}")
            continue
        counts["trees"] += 1
        print(f"{config}: {len(salt)} states")
        for key, theirs in salt.items():
            own = ours.get(key, {"result": "missing", "comment": ""})
            counts["alike" if own["result"] == theirs["result"] else "different"] += 1
            if own["result"] != theirs["result"]:
                print(f"  {key!r}")
                print(f"    Salt: {theirs['result']} {theirs['comment']!r}")
                print(f"    hostctl: {own['result']} {own['comment']!r}")
    print(*(f"{count} {name}" for name, count in counts.items()), sep=", ")


if __name__ == "__main__":
    main()
