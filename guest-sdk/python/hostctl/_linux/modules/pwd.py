"""`pwd`, with the machine's users."""

from typing import NamedTuple

from ..machine import accounts, entry


class struct_passwd(NamedTuple):
    pw_name: str
    pw_passwd: str
    pw_uid: int
    pw_gid: int
    pw_gecos: str
    pw_dir: str
    pw_shell: str


def _parse(fields: list[str]) -> struct_passwd:
    name, password, uid, gid, gecos, home, shell = fields
    return struct_passwd(name, password, int(uid), int(gid), gecos, home, shell)


def getpwnam(name: str) -> struct_passwd:
    return _parse(entry("passwd", name, str))


def getpwuid(uid: int) -> struct_passwd:
    return _parse(entry("passwd", uid, int))


def getpwall() -> list[struct_passwd]:
    return [_parse(fields) for fields in accounts("passwd")]
