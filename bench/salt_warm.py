"""Compiles pillar and lowstate for the first minions of an inventory, in one Salt process.

Arguments: the config directory, the inventory, and a count. It prints each minion's results, and
the CPU time of each after the first, which warms the process.
"""

import json
import sys
import time
from typing import Any

import salt.config
import salt.pillar
import salt.state


def compile_minion(base: dict[str, Any], name: str, grains: dict[str, Any]) -> dict[str, Any]:
    opts = {**base, "id": name, "grains": grains, "file_client": "local"}
    pillar = salt.pillar.Pillar(opts, grains, name, "base").compile_pillar()
    with salt.state.HighState(opts, initial_pillar=pillar) as high:
        return {"pillar": pillar, "low": high.compile_low_chunks()}


def main() -> None:
    directory, inventory, count = sys.argv[1:]
    base = salt.config.minion_config(f"{directory}/minion")
    with open(inventory) as file:
        minions = list(json.load(file).items())[: int(count)]
    results, times = {}, []
    for name, grains in minions:
        start = time.process_time()
        results[name] = compile_minion(base, name, grains)
        times.append(1000 * (time.process_time() - start))
    print(json.dumps({"results": results, "cpu_ms": times[1:]}))


if __name__ == "__main__":
    main()
