"""Sends `salt.utils.http` through the host, where Salt would use Tornado's event loop."""

import base64
import contextlib
import functools
import io
import urllib.parse
from typing import Any

from .. import _call, _tables
from .._imports import adapts
from .._linux import web

REDIRECTS, MOST_REDIRECTS = (301, 302, 303, 307, 308), 5


def follow(method: str, url: str, headers: dict[str, str], body: bytes, client: web.Client) -> Any:
    for _ in range(MOST_REDIRECTS + 1):
        response = web.send(method, url, list(headers.items()), body, client)
        location = dict(response.headers).get("location")
        if response.status not in REDIRECTS or not location:
            break
        old, url = url, urllib.parse.urljoin(url, location)
        if urllib.parse.urlsplit(old)[:2] != urllib.parse.urlsplit(url)[:2]:
            headers = {
                k: v for k, v in headers.items() if k.lower() not in ("authorization", "cookie")
            }
        if response.status == 303 or (response.status < 303 and method == "POST"):
            method, body = "HEAD" if method == "HEAD" else "GET", b""
    return response


class Fetcher(contextlib.AbstractContextManager["Fetcher"]):
    """Has the `fetch` of Tornado's blocking client."""

    def __init__(self, tornado: Any, *_: object, **__: object) -> None:
        self.tornado = tornado

    def __exit__(self, *_: object) -> None:
        """Nothing is open."""

    def fetch(self, url: str, raise_error: bool = True, **given: Any) -> Any:
        if given.get("client_cert"):
            _call.refuse("has no client certificates")
        headers = {str(name): str(value) for name, value in (given.get("headers") or {}).items()}
        parts, method, body = urllib.parse.urlsplit(url), given["method"], given.get("body") or b""
        user = parts.username or given.get("auth_username")
        if user is not None:
            secret = f"{user}:{parts.password or given.get('auth_password') or ''}"
            headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        if method == "POST" and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        client = web.Client(
            bool(given["validate_cert"]), given.get("ca_certs"), given["request_timeout"]
        )
        answer = follow(
            method, bare, headers, body.encode() if isinstance(body, str) else body, client
        )

        head = web.as_sent(answer, method).partition(b"\r\n\r\n")[0].decode().split("\r\n")[:-1]
        for line in [*head, ""] if given.get("header_callback") else ():
            given["header_callback"](f"{line}\r\n")
        content = answer.body
        if given.get("streaming_callback"):
            given["streaming_callback"](content)
            content = b""
        httpclient, received = self.tornado.httpclient, self.tornado.httputil.HTTPHeaders()
        for name, value in answer.headers:
            received.add(name, value)
        request = httpclient.HTTPRequest(url)
        response = httpclient.HTTPResponse(request, answer.status, received, io.BytesIO(content))
        if raise_error:
            response.rethrow()
        return response


@adapts("salt/utils/http")
def adapt_http(http: Any) -> None:
    # Salt 3006 has its own copy of Tornado.
    tornado = getattr(http, "tornado", None) or http.salt.ext.tornado
    http.SyncWrapper = http.HTTPClient = functools.partial(Fetcher, tornado)
    http.get_ca_bundle = lambda opts=None: (opts or {}).get("ca_bundle")
    query = http.query

    @functools.wraps(query)
    def with_settings(*arguments: Any, opts: Any = None, **keywords: Any) -> Any:
        # Salt would read the machine's config file, and the host applies the proxy.
        settings = {**(_tables.options if opts is None else opts), "proxy_host": None}
        return query(*arguments, opts=settings, **keywords)

    http.query = with_settings
