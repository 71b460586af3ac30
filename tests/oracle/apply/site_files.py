"""The config, the state tree and the package repository that every trial uses."""

import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

from apply.trials import Trial

SITE = Path("/site")
PILLAR = {
    "text": "from pillar", "map": {"inner": "a\nb\n"}, "list": ["a", "b"], "number": 0,
    "nothing": None, "blank": "", "encoded": "aGk=\n",
    "x509_signing_policies": {
        "web": [{"O": "Policy"}, {"days_valid": 200}, {"keyUsage": "critical keyEncipherment"}],
    },
}  # fmt: skip
FILES = {
    "minion": "id: m\nfile_client: local\nfile_roots: {base: [/site/states]}\n"
    "pillar_roots: {base: [/site/pillar]}\nenable_fqdns_grains: false\n"
    "grains_refresh_pre_exec: false\nfileserver_followsymlinks: true\n",
    "pillar/top.sls": "base: {'*': [p]}",
    "pillar/p.sls": json.dumps(PILLAR),
    "states/plain": "port 22\n",
    "states/template": "word {{ word | default('none') }}\n",
    "states/binary": "\0\1\xff\xfe",
    "states/empty": "",
    "states/fix.patch": "--- a/p\n+++ b/p\n@@ -1,2 +1,2 @@\n one\n-two\n+{{ 2 }}\n",
    "states/requirements.txt": "other\n",
    "states/script": "#!/bin/sh\nprintf '%s\\n' \"$@\" \"$A\" '{{ 1 }}' >out\n",
    "states/tree/a": "{{ 1 + 1 }}\n",
    "states/tree/b.txt": "b\n",
    "states/tree/sub/c": "c\n",
    "states/tree/sub/deep/e.txt": "e\n",
}
LOOSE = {"a": 0o755, "sub/": 0o750, "sub/c": 0o640}
KIT = {"kit/": 0o755} | {f"kit/{name}": mode for name, mode in LOOSE.items()}


def write(trials: list[Trial]) -> None:
    for name, text in FILES.items():
        (SITE / name).parent.mkdir(parents=True, exist_ok=True)
        (SITE / name).write_text(text, "latin-1")
    tree = SITE / "states"
    (tree / "tree/void").mkdir()
    (tree / "tree/link").symlink_to("b.txt")
    (tree / "tree/a").chmod(0o750)
    for name, members in {"kit": KIT, "loose": LOOSE}.items():
        write_tar(tarfile.open(tree / f"{name}.tar.gz", "w:gz"), members)
        with zipfile.ZipFile(tree / f"{name}.zip", "w") as archive:
            for path, mode in members.items():
                member, is_folder = zipfile.ZipInfo(path), path.endswith("/")
                member.external_attr = (mode | (0o40000 if is_folder else 0o100000)) << 16
                archive.writestr(member, "" if is_folder else "packed\n")
    dotted = {"./": 0o755} | {f"./{name}": mode for name, mode in LOOSE.items()}
    write_tar(tarfile.open(tree / "dotted.tar", "w"), dotted)
    write_repository([trial.number for trial in trials if trial.family == "pkg"])


def write_tar(archive: tarfile.TarFile, members: dict[str, int]) -> None:
    with archive:
        for path, mode in members.items():
            member = tarfile.TarInfo(path)
            member.mode, member.mtime, member.uid, member.uname = mode, 2 << 29, 2, "bin"
            if path.endswith("/"):
                member.type = tarfile.DIRTYPE
            else:
                member.size = 7
            archive.addfile(member, io.BytesIO(b"packed\n"))


def write_repository(numbers: list[int]) -> None:
    """Makes the trials' packages the only ones that apt and dpkg know of."""
    if not numbers:
        return
    build = SITE / "repo/build/DEBIAN"
    build.mkdir(parents=True)
    for number in numbers:
        for letter, version in [("a", "1.0"), ("a", "2.0"), ("b", "1.0")]:
            name = f"n{number}{letter}"
            fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
            (build / "control").write_text(fields + "Maintainer: -\nDescription: -\n")
            command = ["dpkg-deb", "-Znone", "--build", "build", f"{name}_{version}.deb"]
            subprocess.run(command, cwd=SITE / "repo", check=True, capture_output=True)
    script = """
        rm -rf /etc/apt/*.d/* /var/lib/apt/lists/* /var/lib/dpkg/triggers/*
        : >/var/lib/dpkg/status; dpkg-scanpackages --multiversion . >Packages
        echo 'deb [trusted=yes] file:/site/repo ./' >/etc/apt/sources.list; apt-get update"""
    subprocess.run(["sh", "-ec", script], cwd=SITE / "repo", check=True, capture_output=True)
