"""`_socket`, on which `socket` stands. A socket connects from the machine, and cannot listen."""

import _socket as _wasi
import contextlib as _contextlib
import os as _os
import typing as _typing

from wit_world.imports import system as _system

from ... import _call
from .. import descriptors as _descriptors
from .. import errors as _errors
from .. import machine as _machine

AF_UNSPEC, AF_UNIX, AF_INET, AF_INET6 = 0, 1, 2, 10
SOCK_STREAM, SOCK_DGRAM, SOCK_RAW = 1, 2, 3
IPPROTO_IP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_IPV6, SOL_SOCKET, SOL_TCP = 0, 6, 17, 41, 1, 6
SO_REUSEADDR, SO_TYPE, SO_ERROR, SO_BROADCAST, SO_SNDBUF, SO_RCVBUF, SO_KEEPALIVE = (
    2,
    3,
    4,
    6,
    7,
    8,
    9,
)
TCP_NODELAY, SOMAXCONN, MSG_PEEK = 1, 4096, 2
SHUT_RD, SHUT_WR, SHUT_RDWR = range(3)
AI_PASSIVE, AI_CANONNAME, AI_NUMERICHOST, AI_ADDRCONFIG = 1, 2, 4, 32
EAI_NONAME, EAI_AGAIN = -2, -3
has_ipv6, error, timeout = True, OSError, TimeoutError
htonl, htons, ntohl, ntohs = _wasi.htonl, _wasi.htons, _wasi.ntohl, _wasi.ntohs
inet_aton, inet_ntoa = _wasi.inet_aton, _wasi.inet_ntoa
getdefaulttimeout, setdefaulttimeout = _wasi.getdefaulttimeout, _wasi.setdefaulttimeout

_Any = _typing.Any
_FAMILIES = {AF_INET: _wasi.AF_INET, AF_INET6: _wasi.AF_INET6}


class gaierror(OSError):
    pass


class herror(OSError):
    pass


def inet_pton(family: int, text: str) -> bytes:
    return _wasi.inet_pton(_FAMILIES[family], text)


def inet_ntop(family: int, packed: bytes) -> str:
    return _wasi.inet_ntop(_FAMILIES[family], packed)


def _family_of(address: str) -> int:
    return AF_INET6 if ":" in address else AF_INET


def _addresses(host: _Any, family: int) -> list[str]:
    found = [_os.fsdecode(host or "localhost")]
    try:
        inet_pton(_family_of(found[0]), found[0])
    except OSError:
        try:
            found = _machine.perform(_system.resolve, found[0])
        except OSError:
            found = []
    if found := [each for each in dict.fromkeys(found) if family in (AF_UNSPEC, _family_of(each))]:
        return found
    raise gaierror(EAI_NONAME, "Name or service not known")


def getaddrinfo(host: _Any, port: _Any, family: int = 0, type: int = 0, *_: int) -> list[_Any]:
    is_named = isinstance(port, str) and not port.isdigit()
    port = getservbyname(port) if is_named else int(port or 0)
    kinds = [(SOCK_STREAM, IPPROTO_TCP), (SOCK_DGRAM, IPPROTO_UDP), (SOCK_RAW, IPPROTO_IP)]
    return [
        (_family_of(each), kind, protocol, "", (each, port, 0, 0) if ":" in each else (each, port))
        for each in _addresses(host, family)
        for kind, protocol in kinds
        if type in (0, kind)
    ]


def gethostname() -> str:
    return _machine.uname().nodename


def gethostbyname(host: str) -> str:
    return _addresses(host, AF_INET)[0]


def gethostbyname_ex(host: str) -> tuple[str, list[str], list[str]]:
    addresses, (_, name, *aliases) = (
        _addresses(host, AF_INET),
        [*_machine.accounts("hosts", host), ["", host]][0],
    )
    return name, aliases, addresses


def gethostbyaddr(host: str) -> tuple[str, list[str], list[str]]:
    for address, name, *aliases in _machine.accounts("hosts", _addresses(host, AF_UNSPEC)[0]):
        return name, aliases, [address]
    raise herror(1, "Unknown host")


def _service(key: object, protocol: str | None) -> list[str]:
    for fields in _machine.accounts("services", f"{key}/{protocol}" if protocol else key):
        return fields
    raise OSError("service/proto not found")


def getservbyname(name: str, protocol: str | None = None) -> int:
    return int(_service(name, protocol)[1].partition("/")[0])


def getservbyport(port: int, protocol: str | None = None) -> str:
    return _service(port, protocol)[0]


class socket:
    __slots__ = ("_family", "_handle", "_peer", "_seconds", "_type", "proto")

    def __init__(
        self, family: int = AF_INET, type: int = SOCK_STREAM, proto: int = 0, fileno: _Any = None
    ):
        self._family, self._type, self.proto = family, type, proto
        self._handle, self._seconds = -1 if fileno is None else fileno, getdefaulttimeout()
        self._peer: _Any = None

    family = property(lambda self: self._family)
    type = property(lambda self: self._type)
    timeout = property(lambda self: self._seconds)

    def connect(self, address: _Any) -> None:
        if self._family == AF_UNIX and self._type == SOCK_STREAM:
            peer = _system.Address_Unix(_os.fsencode(address))
        elif self._family in _FAMILIES and self._type in (SOCK_STREAM, SOCK_DGRAM):
            kind = _system.Address_Tcp if self._type == SOCK_STREAM else _system.Address_Udp
            peer = kind((_addresses(address[0], self._family)[0], ntohs(htons(address[1]))))
        else:
            _call.refuse("has only TCP, UDP and Unix stream sockets")
        self._handle = _machine.perform(_system.connect, peer, self._seconds or None)
        self._peer = address

    def connect_ex(self, address: _Any) -> int:
        try:
            self.connect(address)
        except gaierror:
            raise
        except OSError as failure:
            return failure.errno or _errors.NUMBERS["EIO"]
        return 0

    def _ready(self, to_write: bool) -> int:
        """The handle, once it can be used without passing the timeout."""
        if self._handle < 0:
            raise _errors.error("ENOTCONN")
        if self._seconds is not None and not _descriptors.is_ready(
            self._handle, to_write, self._seconds
        ):
            raise TimeoutError("timed out") if self._seconds else _errors.error("EAGAIN")
        return int(self._handle)

    def recv(self, most: int, flags: int = 0) -> bytes:
        if flags:
            _call.refuse("has no flags for a socket's recv")
        return _descriptors.read(self._ready(False), most)

    def recv_into(self, buffer: _Any, nbytes: int = 0) -> int:
        return _descriptors.readinto(self._ready(False), memoryview(buffer)[: nbytes or None])

    def recvfrom(self, most: int) -> tuple[bytes, _Any]:
        return self.recv(most), self._peer

    def send(self, content: _Any, flags: int = 0) -> int:
        return _descriptors.write(self._ready(True), content)

    def sendall(self, content: _Any, flags: int = 0) -> None:
        rest = memoryview(content).cast("B")
        while rest:
            rest = rest[self.send(rest) :]

    def sendto(self, content: _Any, address: _Any) -> int:
        if address != self._peer:
            socket.close(self)
            self.connect(address)
        return self.send(content)

    def shutdown(self, how: int) -> None:
        if how != SHUT_RD:
            _machine.perform(_system.shut_down, self._ready(True))

    def detach(self) -> int:
        handle, self._handle = self._handle, -1
        return int(handle)

    def close(self) -> None:
        if (handle := socket.detach(self)) >= 0:
            _descriptors.close(handle)

    def __del__(self) -> None:
        with _contextlib.suppress(OSError):
            socket.close(self)

    def fileno(self) -> int:
        return int(self._handle)

    def getsockname(self) -> _Any:
        if self._family == AF_UNIX:
            return ""
        return tuple(_machine.perform(_system.local_address, self._ready(True)))

    def getpeername(self) -> _Any:
        if self._peer is None:
            raise _errors.error("ENOTCONN")
        return self._peer

    def gettimeout(self) -> float | None:
        return self._seconds

    def settimeout(self, seconds: float | None) -> None:
        self._seconds = None if seconds is None else float(seconds)

    def getblocking(self) -> bool:
        return self._seconds != 0

    def setblocking(self, is_blocking: bool) -> None:
        self.settimeout(None if is_blocking else 0)

    def setsockopt(self, *_: object) -> None:
        """The options only tune a connection."""

    def getsockopt(self, level: int, option: int, *_: object) -> int:
        return self._type if (level, option) == (SOL_SOCKET, SO_TYPE) else 0

    def bind(self, *_: object) -> None:
        _call.refuse("cannot listen on a socket, or choose its address")

    listen = _accept = bind


SocketType = socket
