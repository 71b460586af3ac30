"""`spwd`, which has left Python, and which Salt 3006 still uses."""

from typing import NamedTuple

from ..machine import accounts, entry


class struct_spwd(NamedTuple):
    sp_namp: str
    sp_pwdp: str
    sp_lstchg: int
    sp_min: int
    sp_max: int
    sp_warn: int
    sp_inact: int
    sp_expire: int
    sp_flag: int

    @property
    def sp_nam(self) -> str:
        return self.sp_namp

    @property
    def sp_pwd(self) -> str:
        return self.sp_pwdp


def _parse(fields: list[str]) -> struct_spwd:
    return struct_spwd._make([*fields[:2], *(int(each or -1) for each in fields[2:])])


def getspnam(name: str) -> struct_spwd:
    return _parse(entry("shadow", name, str))


def getspall() -> list[struct_spwd]:
    return [_parse(fields) for fields in accounts("shadow")]
