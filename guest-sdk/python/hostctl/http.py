"""HTTP and HTTPS, to the origins that the operator granted. The host adds their credentials."""

import json
import re
import urllib.parse
from dataclasses import dataclass
from typing import Any

from wit_world.imports import http

from . import Error, _host


@dataclass
class Response:
    """A server's answer, with its whole body."""

    status: int
    headers: dict[str, str]
    body: bytes

    def text(self) -> str:
        """The body, if the status says that the request succeeded."""
        if not 200 <= self.status < 300:
            raise Error(f"the server answered with status {self.status}")
        return self.body.decode("utf-8-sig")

    def json(self) -> Any:
        """The body parsed as JSON, if the status says that the request succeeded."""
        return json.loads(self.text())


def request(
    method: str, url: str, headers: dict[str, str] | None = None, body: bytes = b""
) -> Response:
    """Sends a request. A status such as 404 gives a response, not an error."""
    answer = _host.ask(http.send, http.Request(method, url, list((headers or {}).items()), body))
    return Response(answer.status, dict(answer.headers), answer.body)


def get(url: str, headers: dict[str, str] | None = None) -> Response:
    """Sends a GET request."""
    return request("GET", url, headers)


def escape(text: str) -> str:
    """Makes a minion id or a grain one segment of a URL's path, or one value of its query."""
    if not text or {".", ".."} & set(re.split(r"[/\\]", text)):
        raise Error("a value that is empty or has '.' or '..' as a path cannot go in a URL")
    return urllib.parse.quote(text, safe="")
