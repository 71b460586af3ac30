"""The platform, time, chance and threads."""

import hashlib
import hmac
import importlib
import sys
import threading
import time
from typing import Any

from wit_world.imports import system

from .. import _call
from .machine import perform, unbound

is_seeded = False


def sleep(seconds: float) -> None:
    """A render does not wait."""
    if _call.is_run():
        perform(system.poll, [], float(seconds))


def pbkdf2_hmac(
    hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: Any = None
) -> bytes:
    """RFC 8018, which Python otherwise takes from OpenSSL."""
    size, key = hashlib.new(hash_name).digest_size, b""
    for block in range(1, -(-(dklen or size) // size) + 1):
        link, total = salt + block.to_bytes(4), 0
        for _ in range(iterations):
            link = hmac.digest(password, link, hash_name)
            total ^= int.from_bytes(link)
        key += total.to_bytes(size)
    return key[: dklen or size]


def forget_seed() -> None:
    global is_seeded
    is_seeded = False


def seed_on_first_use(random: Any) -> None:
    """The snapshot's seed would give each instance the same numbers. Taking a new one marks the
    render as one that cannot be reused, so that waits until a number is wanted."""
    generator = random.Random

    def seeding(name: str, sets_state: bool) -> Any:
        def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
            global is_seeded
            if not is_seeded and not sets_state:
                generator.seed(self)
            is_seeded = True
            return getattr(generator, name)(self, *arguments, **keywords)

        return method

    methods = {name: seeding(name, False) for name in ("getrandbits", "getstate", "random")}
    methods |= {name: seeding(name, True) for name in ("seed", "setstate")}
    shared = random._inst = type("Random", (generator,), methods)()
    vars(random).update({name: getattr(shared, name) for name in random.__all__ if name.islower()})


def install() -> None:
    # On Linux it would look for its part in C.
    importlib.import_module("subprocess")
    vars(sys).update(platform="linux", executable="python3")
    # WASI's monotonic clock stands still here, so no timeout would ever pass.
    vars(time).update(sleep=unbound(sleep), monotonic=time.time, monotonic_ns=time.time_ns)
    vars(time).update(perf_counter=time.time, perf_counter_ns=time.time_ns)
    vars(hashlib)["pbkdf2_hmac"] = pbkdf2_hmac
    thread: Any = threading.Thread
    thread.start = lambda _: _call.refuse("has no threads")
    seed_on_first_use(importlib.import_module("random"))
