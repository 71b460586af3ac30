"""Prints what the site has made of this machine, a fact on each line. It runs in a container."""

import grp
import hashlib
import pwd
import re
import stat
import subprocess
from pathlib import Path

FOLDERS = "/etc /home /opt/shop /var/backups/shop /var/lib/shop /var/spool/cron"

# The daemons' own files, the backups of /etc/passwd and its kin, and Python's caches.
LEFT_OUT = re.compile(
    r"/etc/salt/(?!grains$)|/etc/systemd/system/.*/(salt|hostctl)-|/etc/[a-z]+-$|.*/__pycache__"
    r"|/etc/ssl/certs/[0-9a-f]{8}\.0$"
)

# These are made by chance or hold the time. COMMANDS compares what they mean.
WITHOUT_CONTENT = re.compile(
    r"/etc/pki/\w+\.(crt|key)$|/etc/ssl/.*snakeoil|/etc/(machine-id|iptables/|ld\.so\.cache)"
    r"|/var/spool/cron/"
)

COMMANDS = {
    "package": "dpkg-query --show --showformat '${Package} ${Version} ${Status}\\n'",
    "enabled": "systemctl list-unit-files --state enabled --plain --no-legend | cut -d' ' -f1"
    " | grep -Ev '^(salt|hostctl)-'",
    "running": "systemctl list-units --type service --state running --plain --no-legend"
    " | cut -d' ' -f1 | grep -Ev '^(salt|hostctl|systemd|user|run)[-@]'",
    "firewall": "iptables -S",
    "saved firewall": "sed '/^#/d; s/ \\[[0-9:]*\\]$//' /etc/iptables/rules.v4",
    "sysctl": "sysctl net.core.somaxconn",
    "cron": "for user in $(ls /var/spool/cron/crontabs); do crontab -l -u $user; done",
    "certificate": "for file in /etc/pki/*.crt; do openssl x509 -in $file -noout -text"
    " -certopt no_serial,no_validity,no_sigdump | grep -Eiv '([0-9a-f]{2}:){3}|^ *[0-9a-f:]{2,8}$'"
    " ; openssl verify -CAfile $(ls /etc/pki/ca.crt /etc/pki/trusted.crt 2>/dev/null) $file; done",
    "database": "[ ! -d /etc/postgresql ] || { cd /; su postgres -c pg_dumpall"
    " | sed -E '/^.(un)?restrict /d; s/(SCRAM-SHA-256).[^\\x27]*/\\1/'; }",
}


def content_of(path: Path) -> bytes:
    """A file's bytes, without layout that the manual lists or that is left to chance."""
    content = path.read_bytes()
    if str(path) == "/etc/hosts":
        return re.sub(rb"[ \t]+", b" ", content)
    if path.name == "99-salt.conf":
        return re.sub(rb"\A(#.*\n)+", b"", content)
    # virtualenv lists the files of its own packages in a new order each time.
    return b"\n".join(sorted(content.splitlines())) if path.name == "RECORD" else content


def describe(path: Path) -> list[str]:
    status = path.lstat()
    owner = f"{pwd.getpwuid(status.st_uid).pw_name}:{grp.getgrgid(status.st_gid).gr_name}"
    facts = [f"{stat.filemode(status.st_mode)} {owner}"]
    if path.is_symlink():
        facts.append(f"-> {path.readlink()}")
    elif path.is_file() and not WITHOUT_CONTENT.match(str(path)):
        content = content_of(path)
        is_shown = len(content) < 8000 and content.isascii() and "/venv/lib/" not in str(path)
        facts += content.decode().split("\n") if is_shown else [hashlib.sha256(content).hexdigest()]
    return facts


def main() -> None:
    for folder in map(Path, FOLDERS.split()):
        for path in sorted([folder, *folder.rglob("*")] if folder.exists() else []):
            if not LEFT_OUT.match(str(path)):
                print(*(f"{path}: {fact}" for fact in describe(path)), sep="\n")
    for name, command in COMMANDS.items():
        output = subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True)
        print(*(f"{name}: {line}" for line in output.stdout.splitlines()), sep="\n")


if __name__ == "__main__":
    main()
