"""Takes a minion's pillar from `hostctl serve`. docs/server.md has the settings.

Every failure is raised. Salt then marks the pillar as failed, and runs no state on it.
"""

import http.client
import ipaddress
import json
import logging
import random
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

import yaml

# Salt's loader sets these.
__grains__: dict[str, Any]
__opts__: dict[str, Any]

MAY_PASS = {408, 429, 502, 503, 504}
log = logging.getLogger(__name__)


class HostctlError(Exception):
    """Salt shows its text to the minion."""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _connect(
    url: SplitResult, ca_file: str | None, plain_http: bool, timeout: float
) -> http.client.HTTPConnection:
    host = url.hostname or ""
    if url.scheme == "https":
        trust = ssl.create_default_context(cafile=ca_file)
        return http.client.HTTPSConnection(host, url.port, timeout=timeout, context=trust)
    if url.scheme == "http" and (plain_http or _is_loopback(host)):
        return http.client.HTTPConnection(host, url.port, timeout=timeout)
    raise HostctlError("url must start with https://, unless it is loopback or plain_http is set")


def _refusal(minion_id: str, status: int, body: bytes) -> HostctlError:
    """The cause may quote pillar's source, so only the master's log gets it."""
    try:
        refusal = json.loads(body)
        log.error("hostctl gave no pillar for %r: %r", minion_id, refusal["error"])
        places = "".join(f", at {place['file']}:{place['line']}" for place in refusal["places"])
    except (ValueError, KeyError, TypeError):
        places = ""
    return HostctlError(f"hostctl answered {status}{places}; the master's log has the cause")


def ext_pillar(
    minion_id: str,
    pillar: dict[str, Any],
    url: str,
    token_file: str,
    ca_file: str | None = None,
    plain_http: bool = False,
    timeout: float = 20,
    retries: int = 2,
) -> dict[Any, Any]:
    address = urlsplit(url)
    path = f"{address.path.rstrip('/')}/v1/minions/{quote(minion_id, safe='')}/pillar"
    token = Path(token_file).read_text(encoding="utf-8-sig").strip()
    # The HTTP library's own complaint would quote it.
    if not token.isidentifier():
        raise HostctlError("token_file must hold one token and nothing else")
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/yaml",
        "Content-Type": "application/json",
    }
    question = {key: __opts__.get(key) for key in ("saltenv", "pillarenv")}
    request = json.dumps({"grains": dict(__grains__), **question}, default=str).encode()
    for attempt in range(retries + 1):
        if attempt:
            time.sleep(random.uniform(0.5, 1) * 2**attempt)
        connection = _connect(address, ca_file, plain_http, timeout)
        try:
            connection.request("POST", path, request, headers)
            response = connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as cause:
            failure = HostctlError(f"cannot reach hostctl: {cause}")
            continue
        finally:
            connection.close()
        if response.status == 200 and response.getheader("Content-Type") == headers["Accept"]:
            return dict(yaml.load(body, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        failure = _refusal(minion_id, response.status, body)
        if response.status not in MAY_PASS:
            break
    raise failure
