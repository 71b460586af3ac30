"""Times hostctl beside salt-call on real trees: the lowstate of each minion's top file.

Each MINION is a folder with `conf/minion` and `grains.json`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from measure import Run, run


def compare(minion: Path, hostctl: str, salt_call: str) -> tuple[Run, Run] | None:
    """Nothing, for a minion that hostctl cannot compile without leave to run commands."""
    grains = minion / "grains.json"
    render = [hostctl, "render", "--stage", "low", "--allow", "probes", "--out", "json"]
    render += ["-c", str(minion / "conf"), "--grains", str(grains)]
    if subprocess.run(render, capture_output=True, check=False).returncode:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "minion").write_text((minion / "conf" / "minion").read_text())
        (home / "grains").write_text(grains.read_text())
        show = [salt_call, "--local", "-l", "quiet", "-c", scratch, "--out", "json"]
        return run([*show, "state.show_lowstate"], home), run(render, home)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minions", nargs="+", type=Path, metavar="MINION")
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-call", default="salt-call")
    options = parser.parse_args()
    pairs = {}
    for minion in options.minions:
        pair = compare(minion, options.hostctl, options.salt_call)
        if pair and pair[0].output == {"local": pair[1].output}:
            pairs[minion] = pair
        else:
            print(f"left out, {'answers differ' if pair else 'does not compile'}: {minion}")
    for minion, (theirs, ours) in sorted(pairs.items(), key=lambda item: item[1][1].cpu_ms):
        print(f"{theirs.cpu_ms:7.0f} ms {ours.cpu_ms:7.1f} ms  {minion}")
    salt_ms, own_ms = (sum(pair[side].cpu_ms for pair in pairs.values()) for side in (0, 1))
    print(f"{len(pairs)} minions: salt-call {salt_ms:.0f} ms, hostctl {own_ms:.0f} ms of CPU")
    print(f"{salt_ms / own_ms:.0f} times less")


if __name__ == "__main__":
    main()
