"""Makes a trial's starting folder, and records what the trial has made of the machine."""

import grp
import os
import pwd
import re
import shutil
import stat
import subprocess
from pathlib import Path

import yaml

from apply import facts
from apply.trials import Trial, folder_of

# Each path, or each fact about the machine, with a description to compare.
Snapshot = dict[str, str]

# The time in the name of a backup. Of several backups, the latest is compared.
TIME = re.compile(r"\d{4}(-\d\d){5}")


def prepare(trial: Trial) -> None:
    folder = Path(folder_of(trial.number))
    folder.mkdir(parents=True)
    for name, (kind, mode, owner, text) in sorted(trial.files.items()):
        path = folder / name
        if kind == "link":
            path.symlink_to(text)
            continue
        if kind == "folder":
            path.mkdir()
        else:
            path.write_bytes(text.encode("latin-1"))
        shutil.chown(path, owner, owner)
        path.chmod(mode)
    for command in trial.commands:
        subprocess.run(command, shell=True, check=True, capture_output=True)


class Machine:
    """The files that trials share. Each trial's names there are `n`, its number and a letter."""

    def __init__(self) -> None:
        self.users = {user.pw_uid: user.pw_name for user in pwd.getpwall()}
        self.groups = {group.gr_gid: group.gr_name for group in grp.getgrall()}
        facts.database.cache_clear()
        grains = Path("/site/grains")
        self.grains = (grains.exists() and yaml.safe_load(grains.read_text())) or {}

    def snapshot(self, trial: Trial) -> Snapshot:
        folder = Path(folder_of(trial.number))
        found = {}
        for parent, folders, files in os.walk(folder):
            for path in map(Path(parent).joinpath, sorted(folders + files)):
                found[TIME.sub("TIME", str(path.relative_to(folder)))] = self.describe(path)
            folders[:] = [name for name in folders if name not in facts.OPAQUE]
        return found | self.facts(trial)

    def describe(self, path: Path) -> str:
        about = path.lstat()
        owner = f"{self.users.get(about.st_uid)}:{self.groups.get(about.st_gid)}"
        if path.is_symlink():
            return f"link {owner} {path.readlink()}"
        mode = f"{stat.S_IMODE(about.st_mode):o}"
        time = f" at {int(about.st_mtime)}" if about.st_mtime < 1e6 else ""
        content = (
            "folder" if path.is_dir() else f"node {stat.S_IFMT(about.st_mode):o} {about.st_rdev}"
        )
        if path.is_file():
            shared = f" of {about.st_nlink} names" if about.st_nlink > 1 else ""
            content = f"file {facts.content(path)}{shared}"
        return f"{mode} {owner}{time} {content}"

    def facts(self, trial: Trial) -> Snapshot:
        own = re.compile(f"n{trial.number}[a-z]")
        if trial.family in facts.FAMILIES:
            return {trial.family: facts.FAMILIES[trial.family](trial.number)}
        if trial.family == "grains":
            grains = {key: value for key, value in self.grains.items() if own.match(key)}
            return {"grains": yaml.safe_dump(grains, default_flow_style=True)}
        if trial.family == "host":
            lines = [line.partition("#")[0].split() for line in lines_of("/etc/hosts")]
            lines = [words for words in lines if words and f"::{trial.number}:" in words[0]]
            pairs = {(words[0], name) for words in lines for name in words[1:]}
            return {"hosts": str(sorted(pairs))}
        if trial.family == "cron":
            # The first lines are crontab's own, and have the time.
            table = lines_of(f"/var/spool/cron/crontabs/n{trial.number}a")
            return {"crontab": "\n".join(table[3:])}
        if trial.family == "pkg":
            stanzas = Path("/var/lib/dpkg/status").read_text().split("\n\n")
            fields = re.findall(
                r"^(?:Package|Status|Version): (.*)", "\n".join(filter(own.search, stanzas)), re.M
            )
            return {"packages": ", ".join(fields)}
        if trial.family == "accounts":
            return {
                f"{name}:{line.partition(':')[0]}": self.account(name, line.split(":"))
                for name in ["passwd", "shadow", "group"]
                for line in filter(own.match, lines_of(f"/etc/{name}"))
            }
        return {}

    def account(self, database: str, fields: list[str]) -> str:
        """A number that the system chose depends on the other trials, so only its range counts."""
        if database != "shadow":
            number = int(fields[2])
            fields[2] = "system" if number < 1000 else "usual" if number < 20000 else fields[2]
        if database == "passwd":
            fields[3], fields[4] = str(self.groups.get(int(fields[3]))), fields[4].rstrip(",")
        return ":".join(fields)


def lines_of(path: str) -> list[str]:
    return Path(path).read_text().splitlines() if Path(path).exists() else []
