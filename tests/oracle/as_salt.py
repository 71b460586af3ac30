#!/usr/bin/env python3
"""Answers a `hostctl render` command line with the salt-call on PATH, to record a case."""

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
    if job.root == "pillar":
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
    parser.add_argument("command", choices=["render"])
    parser.add_argument("sls", nargs="*")
    for option in ("--root", "--stage", "--grains", "--pillar", "--out", "-c"):
        parser.add_argument(option)
    job = parser.parse_intermixed_args()
    config = Path(job.c).resolve()
    (config / "grains").write_text(Path(job.grains).read_text())
    # A comparison with a server on loopback must share that network.
    offline = [] if "COMPARE_WITH_SALT" in os.environ else ["unshare", "-rn"]
    command = [*offline, "salt-call", "-c", str(config), "--out", "json"]
    data = json.loads(subprocess.check_output([*command, *salt_function(job)]))["local"]
    if is_error(data):
        sys.exit(json.dumps(data))
    print(json.dumps(data))


if __name__ == "__main__":
    main()
