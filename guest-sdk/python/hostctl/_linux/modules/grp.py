"""`grp`, with the machine's groups."""

from typing import NamedTuple

from ..machine import accounts, entry


class struct_group(NamedTuple):
    gr_name: str
    gr_passwd: str
    gr_gid: int
    gr_mem: list[str]


def _parse(fields: list[str]) -> struct_group:
    name, password, gid, members = fields
    return struct_group(name, password, int(gid), members.split(",") if members else [])


def getgrnam(name: str) -> struct_group:
    return _parse(entry("group", name, str))


def getgrgid(gid: int) -> struct_group:
    return _parse(entry("group", gid, int))


def getgrall() -> list[struct_group]:
    return [_parse(fields) for fields in accounts("group")]
