"""Sends what `http.client` writes through the host, which has TLS and the operator's grants.

`urllib`, `urllib3` and `requests` stand on `http.client`, and so come the same way.
"""

import http
import io
import os
import re
from dataclasses import dataclass
from typing import Any

from componentize_py_types import Err
from wit_world.imports import system

from .. import _call, _host, _mounts, _tables
from .._imports import adapts
from .machine import perform

try:
    from wit_world.imports import http as granted
except ImportError:
    granted = None

Headers = list[tuple[str, str]]
# The host speaks to the server, and sets these for itself.
OF_CONNECTION = ("accept-encoding", "connection", "content-length", "expect", "transfer-encoding")


@dataclass
class Client:
    """What a library has asked of the connection."""

    checks_certificate: bool = True
    ca_file: Any = None
    seconds: Any = None


def send(method: str, url: str, headers: Headers, body: bytes, client: Client) -> Any:
    """A run sends from the target. A render has its granted origins, or else needs `commands`."""
    headers = [(name, value) for name, value in headers if name.lower() not in OF_CONNECTION]
    ca_file = os.fsencode(client.ca_file) if client.ca_file else None
    # A bundle of the library's own, such as certifi's, is not on the machine.
    ca_file = None if ca_file and _mounts.locate(os.fsdecode(ca_file)) else ca_file
    seconds = float(client.seconds) if isinstance(client.seconds, int | float) else None
    trust = client.checks_certificate, ca_file
    request = system.HttpRequest(method, url, headers, body, *trust, seconds)
    if _call.is_run() or not granted:
        return perform(system.fetch, request)
    try:
        return granted.send(granted.Request(method, url, headers, body))
    except Err as raised:
        failure = raised.value
    # Only a refusal comes with help, which is the line that would allow it.
    if not failure.help:
        raise ConnectionError(failure.message)
    with _call.tentatively():
        return perform(system.fetch, request)
    _call.insist(_host.refusal_of(failure))


def whole_body(headers: dict[str, str], written: bytes) -> bytes | None:
    """A request's body, once all of it has been written."""
    if headers.get("transfer-encoding", "").lower() != "chunked":
        return written if len(written) >= int(headers.get("content-length", 0)) else None
    source, body = io.BytesIO(written), b""
    while written.endswith(b"0\r\n\r\n") and (line := source.readline().strip()):
        if not (size := int(line, 16)):
            return body
        body += source.read(size + 2)[:size]
    return None


def as_sent(response: Any, method: str) -> bytes:
    """The host's answer, as a server would have written it."""
    phrase = next((each.phrase for each in http.HTTPStatus if each == response.status), "")
    dropped = ("connection", "transfer-encoding", *["content-length"] * (method != "HEAD"))
    headers = [(name.title(), value) for name, value in response.headers if name not in dropped]
    headers += [("Content-Length", str(len(response.body)))] * (method != "HEAD")
    lines = [f"HTTP/1.1 {response.status} {phrase}", *map(": ".join, headers), "Connection: close"]
    return "\r\n".join([*lines, "", ""]).encode() + bytes(response.body)


class Exchange:
    """Stands for the socket of one request."""

    def __init__(self, origin: str, client: Client) -> None:
        self.origin, self.client, self.written = origin, client, bytearray()
        self.answer: bytes | TimeoutError | None = None

    def sendall(self, content: bytes) -> None:
        self.written += content
        head, is_complete, rest = bytes(self.written).partition(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").split("\r\n")
        headers = [
            (name, value.strip()) for name, _, value in (each.partition(":") for each in lines)
        ]
        body = whole_body({name.lower(): value for name, value in headers}, rest)
        if not is_complete or body is None or self.answer is not None:
            return
        method, target, _ = first.split(" ")
        usual = re.sub("^http://(.*):80$|^https://(.*):443$|^https?://(.*)", r"\1\2\3", self.origin)
        headers = [each for each in headers if each != ("Host", usual)]
        url = self.origin + target if target.startswith("/") else target
        try:
            self.answer = as_sent(send(method, url, headers, body, self.client), method)
        except TimeoutError as error:
            # Libraries look for a timeout while they read.
            self.answer = error

    def makefile(self, *_: object) -> io.BufferedReader:
        if isinstance(self.answer, TimeoutError):
            raise self.answer
        raw: Any = io.BytesIO(self.answer or b"")
        return io.BufferedReader(raw)

    def settimeout(self, seconds: Any) -> None:
        self.client.seconds = seconds

    def close(self) -> None:
        """Nothing is open."""


def connect(connection: Any, scheme: str, client: Client) -> None:
    host, port = connection.host, connection.port
    if connection._tunnel_host or getattr(connection, "proxy", None):
        if host != _tables.options.get("proxy_host"):
            _call.refuse("cannot choose a proxy", "set `proxy_host`, or `https_proxy` for hostctl")
        host, port = connection._tunnel_host or host, connection._tunnel_port or port
    host = f"[{host}]" if ":" in host and host[0] != "[" else host
    connection.sock = Exchange(f"{scheme}://{host}:{port}", client)


def client_for(context: Any, seconds: object) -> Client:
    return Client(bool(context.verify_mode), context.ca_file, seconds)


@adapts("http/client")
def adapt_client(client: Any) -> None:
    client.HTTPConnection.connect = lambda self: connect(self, "http", Client(seconds=self.timeout))
    client.HTTPSConnection.connect = lambda self: connect(
        self, "https", client_for(self._context, self.timeout)
    )


@adapts("urllib3/connection")
def adapt_urllib3(urllib3: Any) -> None:
    def connect_securely(self: Any) -> None:
        if self.cert_file:
            _call.refuse("has no client certificates")
        client = Client(self.cert_reqs not in (0, "CERT_NONE", "NONE"), self.ca_certs, self.timeout)
        if self.ssl_context and not self.ca_certs:
            client = client_for(self.ssl_context, self.timeout)
        connect(self, "https", client)
        self.is_verified = client.checks_certificate

    urllib3.HTTPConnection.connect = lambda self: connect(
        self, "http", Client(seconds=self.timeout)
    )
    urllib3.HTTPSConnection.connect = connect_securely


@adapts("urllib/request")
def adapt_urllib(request: Any) -> None:
    # The host applies the proxies of its own environment.
    request.getproxies = request.getproxies_environment = dict


@adapts("requests/utils")
def adapt_requests(utils: Any) -> None:
    from_netrc = utils.get_netrc_auth
    # A render has no home, and the host adds an origin's credentials.
    utils.get_netrc_auth = lambda *rest, **more: (
        from_netrc(*rest, **more) if _call.is_run() else None
    )
