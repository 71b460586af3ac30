#!/usr/bin/env python3
"""Answers a `hostctl render` or `apply` command line with the salt-call on PATH."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

# The function for named SLS, and the one for the top file's.
STAGES = {
    "top": ("state.show_top", "state.show_top"),
    "high": ("state.show_sls", "state.show_highstate"),
    "low": ("state.show_low_sls", "state.show_lowstate"),
}


def salt_function(job: argparse.Namespace) -> list[str]:
    if job.command == "apply":
        call = ["state.apply", f"test={job.test}"]
    elif job.root == "pillar":
        # pillar.items compiles again on top of the first result; states get pillar.raw.
        call = ["pillar.items" if job.pillar else "pillar.raw", "unmask=True"]
    else:
        call = [STAGES[job.stage][not job.sls]]
    call += [",".join(job.sls)] if job.sls else []
    return call + ([f"pillar={job.pillar}"] if job.pillar else [])


def is_error(data: object) -> bool:
    """Salt reports some errors as ordinary output, with exit status 0."""
    if isinstance(data, list):
        return any(isinstance(item, str) for item in data)
    return not isinstance(data, dict) or "_errors" in data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["render", "apply"])
    parser.add_argument("--test", action="store_true")
    parser.add_argument("sls", nargs="*")
    for option in ("--root", "--stage", "--grains", "--pillar", "--out", "-c"):
        parser.add_argument(option)
    job = parser.parse_intermixed_args()
    config = Path(job.c).resolve()
    (config / "grains").write_text(Path(job.grains).read_text())
    # A comparison with a server on loopback must share that network.
    offline = [] if "COMPARE_WITH_SALT" in os.environ else ["unshare", "-rn"]
    command = [*offline, "salt-call", "-c", str(config), "--out", "json"]
    finished = subprocess.run([*command, *salt_function(job)], stdout=subprocess.PIPE)
    data = json.loads(finished.stdout)["local"]
    if is_error(data):
        sys.exit(json.dumps(data))
    print(json.dumps(data))
    sys.exit(finished.returncode)


if __name__ == "__main__":
    main()
