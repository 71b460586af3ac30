"""Starts the servers, and makes the programs and repositories, that some families of trials use."""

import os
import subprocess
import sys
from pathlib import Path

from apply.trials import Trial

# The kernel here may have no modules, and a trial must not load any. These keep a list in a file.
KMOD = r"""
    mkdir -p /site/kmod "/lib/modules/$(uname -r)" /etc/modules-load.d; cd /usr/sbin
    rm -f lsmod modprobe rmmod /usr/bin/lsmod
    echo 'echo Module Size Used; ls /site/kmod | sed "s/$/ 1 0/"' >lsmod
    echo 'test -e "/lib/modules/$(uname -r)/$1.ko" && touch "/site/kmod/$1"' >modprobe
    echo 'rm "/site/kmod/$1"' >rmmod
    sed -i '1i#!/bin/sh' lsmod modprobe rmmod; chmod +x lsmod modprobe rmmod"""
GIT = """
    export GIT_AUTHOR_DATE='2020-01-01 00:00Z' GIT_COMMITTER_DATE='2020-01-01 00:00Z'
    git() { command git -c user.name=t -c user.email=t@example.com "$@"; }
    commit() { echo $1 >f; git add f; git commit -m $1; }
    git init -b main /site/git; cd /site/git
    commit one; git tag v1; git branch side; commit two"""
POSTGRES = """
    mkdir -p /run/postgresql /site/pg; chown postgres /run/postgresql /site/pg; cd /site/pg
    programs=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1); ln -sf "$programs/psql" /usr/bin/psql
    su postgres -c "$programs/initdb -N -E UTF8 --no-locale ."
    su postgres -c "$programs/pg_ctl -D . -l log -o -F start"
"""
WHEELS = r"""
    mkdir /site/wheels; cd /site/wheels
    for each in demo-1.0 demo-2.0 other-1.0; do
        info=$each.dist-info; mkdir $info; touch $info/RECORD
        printf "Metadata-Version: 2.1\nName: ${each%-*}\nVersion: ${each#*-}\n" >$info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
        zip -mr $each-py3-none-any.whl $info
    done
    printf '[global]\nno-index = true\nfind-links = /site/wheels\n' >/etc/pip.conf
    rm -rf /root/.pip /root/.config/pip"""
SCRIPTS = {"kmod": KMOD, "git": GIT, "postgres": POSTGRES, "virtualenv": WHEELS}
WEB_PORT = 8000


def start(trials: list[Trial]) -> None:
    """The servers end with the batch's namespaces."""
    families = {trial.family for trial in trials}
    for family in families & SCRIPTS.keys():
        done = subprocess.run(["sh", "-ec", SCRIPTS[family]], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"cannot prepare for {family}: {done.stdout}{done.stderr}")
    if families & {"http", "functions"}:
        Path("/site/states/data.json").write_text('{"a": [1]}')
        command = [
            sys.executable,
            "-u",
            "-m",
            "http.server",
            "-b127.0.0.1",
            "-d/site/states",
            str(WEB_PORT),
        ]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        os.read(server.stdout.fileno() if server.stdout else 0, 1)
