"""Times hostctl beside salt-call on a generated site, and checks that their answers are equal."""

import argparse
import sys
import tempfile
from pathlib import Path

from generate import write_site
from measure import peak_mib, report, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-call", default="salt-call")
    parser.add_argument("--formulas", type=int, default=15)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        site, home = Path(scratch), Path(scratch, "home")
        write_site(site, options.formulas, options.formulas // 5)
        home.mkdir(mode=0o555)
        shared = ["-c", scratch, "--out", "json"]
        render = [options.hostctl, "render", "--root", "states", "--stage", "low", *shared]
        show = [options.salt_call, "--local", "state.show_lowstate", *shared]
        # In turns, so that both meet the same load on a shared machine.
        pairs = [(run(render, home), run(show, site)) for _ in range(options.runs)]
        ours, theirs = map(list, zip(*pairs, strict=True))
        salt_peak, own_peak = peak_mib(show, site), peak_mib(render, home)
        if any(home.iterdir()):
            sys.exit("hostctl wrote to its home")
    chunks = ours[0].output
    if not isinstance(chunks, list) or theirs[0].output != {"local": chunks}:
        sys.exit("the answers differ")
    print(f"{len(chunks)} states, equal in both")
    salt_ms, own_ms = report("salt-call", theirs, salt_peak), report("hostctl", ours, own_peak)
    first = theirs[0].cpu_ms / ours[0].cpu_ms
    print(f"{salt_ms / own_ms:.0f} times less CPU; {first:.0f} times on the first run")


if __name__ == "__main__":
    main()
