"""Times hostctl beside salt-call on gpg secrets or a reclass inventory, with equal answers."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from measure import Run, peak_mib, report, run

PR_SET_CHILD_SUBREAPER = 36


def write(path: Path, content: object, first_line: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(first_line + json.dumps(content, indent=1))


def gpg_site(site: Path, algorithm: str) -> dict[str, object]:
    (site / "gpgkeys").mkdir(mode=0o700)
    gpg = ["gpg", "--homedir", f"{site}/gpgkeys", "--batch", "--quiet"]
    generate = ["--passphrase", "", "--quick-generate-key", "bench", algorithm, "encr", "never"]
    subprocess.run([*gpg, *generate], check=True, capture_output=True)
    encrypt = [*gpg, "--armor", "--encrypt", "--recipient", "bench", "--trust-model", "always"]
    secrets = {
        f"secret{n}": subprocess.check_output(encrypt, input=f"password {n}", text=True)
        for n in range(200)
    }
    write(site / "pillar/top.sls", {"base": {"*": ["secrets"]}})
    write(site / "pillar/secrets.sls", secrets, "#!yaml|gpg\n")
    return {}


def reclass_site(site: Path) -> dict[str, object]:
    """Each of 300 nodes has a site and 3 of 20 roles, each with 5 of 60 services."""
    common = {
        "domain": "example.net",
        "packages": ["curl"],
        "fqdn": "${_reclass_:name:short}.${domain}",
    }
    write(site / "classes/common.yml", {"applications": ["ssh"], "parameters": common})
    for n in range(60):
        settings: dict[str, object] = {f"option{k}": k for k in range(20)}
        settings.update(port=8000 + n, url=f"https://${{fqdn}}:${{service{n}:port}}", dns="${dns}")
        parameters = {f"service{n}": settings, "packages": [f"package{n}"]}
        write(
            site / f"classes/service/s{n}.yml",
            {"classes": ["common"], "applications": [f"s{n}"], "parameters": parameters},
        )
    for n in range(20):
        write(
            site / f"classes/role/r{n}.yml",
            {"classes": [f"service.s{(3 * n + k) % 60}" for k in range(5)]},
        )
    for n in range(10):
        write(
            site / f"classes/site/d{n}.yml", {"parameters": {"dns": [f"10.{n}.0.1", f"10.{n}.0.2"]}}
        )
    for n in range(300):
        classes = [f"site.d{n % 10}", *(f"role.r{(n + 7 * k) % 20}" for k in range(3))]
        write(
            site / f"nodes/d{n % 10}/node{n}.yml", {"classes": classes, "parameters": {"number": n}}
        )
    return {"ext_pillar": [{"reclass": {"inventory_base_uri": str(site)}}]}


def stop_agent(site: Path) -> float:
    """The CPU time of gpg-agent, which leaves its parent and so becomes a child of this process."""
    if (site / "gpgkeys").exists():
        subprocess.run(["gpgconf", "--homedir", f"{site}/gpgkeys", "--kill", "all"], check=True)
    cpu_ms = 0.0
    try:
        while True:
            usage = os.wait3(0)[2]
            cpu_ms += 1000 * (usage.ru_utime + usage.ru_stime)
    except ChildProcessError:
        return cpu_ms


def with_agent(command: list[str], site: Path) -> Run:
    stop_agent(site)
    timed = run(command, site)
    return replace(timed, cpu_ms=timed.cpu_ms + stop_agent(site))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["gpg", "reclass"])
    parser.add_argument("--hostctl", default="target/release/hostctl")
    parser.add_argument("--salt-call", default="salt-call")
    parser.add_argument("--algorithm", default="rsa3072", help="of the gpg key")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch)
        config = gpg_site(site, options.algorithm) if options.kind == "gpg" else reclass_site(site)
        config.update(id="node150", file_client="local", root_dir=f"{site}/root")
        config.update(
            file_roots={"base": [f"{site}/states"]}, pillar_roots={"base": [f"{site}/pillar"]}
        )
        write(site / "minion", config)
        shared = ["-c", scratch, "--out", "json"]
        render = [options.hostctl, "render", "--root", "pillar", *shared]
        # pillar.items would compile a second time.
        show = [options.salt_call, "--local", "pillar.raw", "unmask=True", *shared]
        pairs = [(with_agent(render, site), with_agent(show, site)) for _ in range(options.runs)]
        ours, theirs = map(list, zip(*pairs, strict=True))
        salt_peak, own_peak = peak_mib(show, site), peak_mib(render, site)
        stop_agent(site)
    pillar = ours[0].output
    if not isinstance(pillar, dict) or not pillar or theirs[0].output != {"local": pillar}:
        sys.exit("the answers differ")
    print(f"{len(pillar)} keys, equal in both")
    ratio = report("salt-call", theirs, salt_peak) / report("hostctl", ours, own_peak)
    print(f"{ratio:.1f} times less CPU")


if __name__ == "__main__":
    main()
