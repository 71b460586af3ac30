"""Talks to HAProxy's admin socket."""

import csv
import socket

from salt.exceptions import CommandExecutionError

SOCKET = "/run/haproxy/admin.sock"


def _ask(command):
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(SOCKET)
            connection.sendall(command.encode() + b"\n")
            return connection.makefile().read()
    except OSError as error:
        raise CommandExecutionError(f"HAProxy does not answer: {error}") from error


def servers(backend="shop"):
    """The status of each server of a backend."""
    rows = csv.DictReader(_ask("show stat").lstrip("# ").splitlines())
    return {
        row["svname"]: row["status"]
        for row in rows
        if row["pxname"] == backend and row["svname"] != "BACKEND"
    }


def set_state(server, state, backend="shop"):
    """Makes a server `ready`, or takes it out with `maint`."""
    answer = _ask(f"set server {backend}/{server} state {state}").strip()
    if answer:
        raise CommandExecutionError(answer)
    return True
