"""Times a run that changes nothing over SSH, beside salt-ssh, against one sshd on loopback."""

import argparse
import getpass
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import environment
from templated_files import write_site

PORT = 2222


def start_server(site: Path) -> subprocess.Popen[bytes]:
    for key in ("host-key", "key"):
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", site / key], check=True)
    (site / "known").write_text("* " + (site / "host-key.pub").read_text())
    Path("/run/sshd").mkdir(exist_ok=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    options = [f"AuthorizedKeysFile={site}/key.pub", "StrictModes=no", "ListenAddress=127.0.0.1"]
    options += ["PidFile=none", "Subsystem=sftp internal-sftp", f"SetEnv=HOME={site}"]
    command = ["/usr/sbin/sshd", "-D", "-f/dev/null", f"-p{PORT}", f"-h{site}/host-key"]
    server = subprocess.Popen(command + [f"-o{option}" for option in options])
    time.sleep(1)
    return server


def write_roster(site: Path) -> None:
    host = {
        "host": "127.0.0.1",
        "port": PORT,
        "user": getpass.getuser(),
        "priv": f"{site}/key",
        "ssh_options": [f"UserKnownHostsFile={site}/known"],
        "thin_dir": f"{site}/thin",
        "helper_dir": f"{site}/helper",
        "minion_opts": {"root_dir": f"{site}/target"},
    }
    (site / "roster").write_text(json.dumps({"web1": host}))
    (site / "master").write_text((site / "minion").read_text())


def timed(command: list[str], site: Path) -> tuple[float, dict[str, bool]]:
    """The wall time, and whether each state changed anything."""
    start = time.perf_counter()
    done = subprocess.run(command, env=environment(site), stdout=subprocess.PIPE, check=True)
    seconds, printed = time.perf_counter() - start, json.loads(done.stdout)
    states = printed.get("web1", printed)
    return seconds, {key: bool(state["changes"]) for key, state in states.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        write_site(site, options.files)
        write_roster(site)
        shared = ["-c", scratch, "--out", "json"]
        ours = [options.hostctl, "apply", "--target", "ssh:web1", *shared]
        theirs = ["salt-ssh", *shared, "--extra-filerefs=salt://map.jinja", "web1", "state.apply"]
        server = start_server(site)
        try:
            # The first of each makes the files, or copies its program.
            rounds = [(timed(ours, site), timed(theirs, site)) for _ in range(options.runs + 1)][1:]
        finally:
            server.terminate()
    if any(own[1] != salts[1] or any(own[1].values()) for own, salts in rounds):
        sys.exit("the runs differ, or changed something")
    own, salts = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
    print(f"{len(rounds[0][0][1])} states: salt-ssh {salts:.2f} s, hostctl {own:.2f} s")
    print(f"{salts / own:.1f} times less wall time")


if __name__ == "__main__":
    main()
