"""Starts a server, and asks it from many connections."""

import asyncio
import contextlib
import json
import ssl
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import environment


@dataclass
class Server:
    hostctl: str
    site: Path
    pid: int
    port: int
    tls: ssl.SSLContext | None

    def token(self, tenant: str) -> str:
        issue = [self.hostctl, "token", "issue", "-c", str(self.site), "--tenant", tenant]
        return subprocess.run(issue, capture_output=True, text=True, check=True).stdout.strip()

    def cpu_ms(self) -> float:
        # The process's CPU clock, as Linux numbers it. /proc counts only whole ticks of 10 ms.
        return 1000 * time.clock_gettime(~self.pid << 3 | 2)

    def mib(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024


@contextlib.contextmanager
def serving(hostctl: str, site: Path, curve: str | None = None) -> Iterator[Server]:
    """With a `curve`, the server speaks TLS, and its callers use that for the key exchange."""
    command, tls = [hostctl, "serve", "-c", str(site), "--listen", "127.0.0.1:0"], None
    if curve:
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=x"
        request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        subprocess.run(request.split(), cwd=site, capture_output=True, check=True)
        command += ["--tls-cert", str(site / "cert.pem"), "--tls-key", str(site / "key.pem")]
        tls = ssl.create_default_context(cafile=site / "cert.pem")
        tls.set_ecdh_curve(curve)
    with (site / "audit.log").open("w") as audit:
        process = subprocess.Popen(
            command, env=environment(site), stdout=audit, stderr=subprocess.PIPE, text=True
        )
    try:
        assert process.stderr
        port = int(process.stderr.readline().split("://127.0.0.1:")[1])
        yield Server(hostctl, site, process.pid, port, tls)
    finally:
        process.kill()
        process.wait()


@dataclass
class Caller:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def ask(self, token: str, path: str, question: object = None) -> tuple[int, bytes]:
        body = b"" if question is None else json.dumps(question).encode()
        head = f"{'POST' if body else 'GET'} /v1/{path} HTTP/1.1\r\nhost: bench\r\n"
        head += f"authorization: Bearer {token}\r\ncontent-length: {len(body)}\r\n\r\n"
        self.writer.write(head.encode() + body)
        answer = await self.reader.readuntil(b"\r\n\r\n")
        length = int(answer.split(b"content-length: ")[1].split()[0])
        return int(answer[9:12]), await self.reader.readexactly(length)


async def connect(server: Server) -> Caller:
    return Caller(*await asyncio.open_connection("127.0.0.1", server.port, ssl=server.tls))
