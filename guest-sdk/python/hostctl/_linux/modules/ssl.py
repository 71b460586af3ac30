"""`ssl`. A context only keeps what it is told, for the host's HTTP. No socket can be wrapped."""

import enum
from typing import Any, NoReturn

from ... import _call

OPENSSL_VERSION, OPENSSL_VERSION_INFO, OPENSSL_VERSION_NUMBER = (
    "hostctl",
    (3, 0, 0, 0, 0),
    0x30000000,
)
HAS_ALPN = HAS_SNI = HAS_TLSv1_2 = HAS_TLSv1_3 = HAS_NEVER_CHECK_COMMON_NAME = True
PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = 3, 4, 5
PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 16, 17
OP_ALL = OP_NO_COMPRESSION = OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TICKET = 0
OP_NO_TLSv1 = OP_NO_TLSv1_1 = VERIFY_X509_PARTIAL_CHAIN = VERIFY_X509_STRICT = 0
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_EOF = 1, 2, 3, 8

VerifyMode = enum.IntEnum("VerifyMode", "CERT_NONE CERT_OPTIONAL CERT_REQUIRED", start=0)
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode
Purpose = enum.Enum("Purpose", "SERVER_AUTH CLIENT_AUTH")


class TLSVersion(enum.IntEnum):
    MINIMUM_SUPPORTED, MAXIMUM_SUPPORTED = -2, -1
    TLSv1, TLSv1_1, TLSv1_2, TLSv1_3 = range(769, 773)


class SSLError(OSError):
    pass


class SSLCertVerificationError(SSLError, ValueError):
    pass


CertificateError = SSLCertVerificationError
SSLEOFError, SSLSyscallError, SSLWantReadError, SSLWantWriteError, SSLZeroReturnError = (
    type(f"SSL{name}Error", (SSLError,), {})
    for name in ("EOF", "Syscall", "WantRead", "WantWrite", "ZeroReturn")
)
MemoryBIO, SSLObject, SSLSocket = (
    type(name, (), {}) for name in ("MemoryBIO", "SSLObject", "SSLSocket")
)


def wrap_socket(*_: object, **__: object) -> NoReturn:
    _call.refuse("has TLS only for HTTP")


get_server_certificate = wrap_socket


class SSLContext:
    def __init__(self, protocol: int = PROTOCOL_TLS) -> None:
        self.protocol, self.options, self.verify_flags = protocol, 0, 0
        self.check_hostname = protocol == PROTOCOL_TLS_CLIENT
        self.verify_mode = CERT_REQUIRED if self.check_hostname else CERT_NONE
        self.post_handshake_auth = None
        self.ca_file: Any = None

    def load_verify_locations(
        self, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        if capath or cadata:
            _call.refuse("can trust certificates only from one file")
        self.ca_file = cafile

    def load_cert_chain(self, *_: object, **__: object) -> None:
        _call.refuse("has no client certificates")

    def load_default_certs(self, *_: object) -> None:
        """The host has its own defaults."""

    set_alpn_protocols = set_ciphers = set_default_verify_paths = load_default_certs
    wrap_socket = wrap_bio = wrap_socket


def create_default_context(purpose: object = None, **locations: Any) -> SSLContext:
    context = SSLContext(PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(**locations)
    return context


def _create_unverified_context(*_: object, **__: object) -> SSLContext:
    return SSLContext()


_create_default_https_context = create_default_context
