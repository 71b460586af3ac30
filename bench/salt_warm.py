"""Compiles pillar and lowstate for the first minions of an inventory, in one Salt process.

Arguments: the config directory, the inventory, and a count. It prints each minion's results, and
the CPU time of each after the first, which warms the process.
"""

import copy
import json
import sys
import time
from typing import Any

import salt.config
import salt.pillar
import salt.state


def compile_minion(base: Any, own: dict[str, Any]) -> tuple[dict[str, Any], float, float]:
    opts = copy.deepcopy(base)
    opts.update(own)
    start = time.process_time()
    pillar = salt.pillar.Pillar(opts, opts["grains"], opts["id"], "base").compile_pillar()
    pillar_ms = 1000 * (time.process_time() - start)
    # A state's template can change the pillar that Salt gives it.
    result = {"pillar": copy.deepcopy(pillar)}
    start = time.process_time()
    with salt.state.HighState(opts, initial_pillar=pillar) as high:
        result["low"] = high.compile_low_chunks()
    return result, pillar_ms, pillar_ms + 1000 * (time.process_time() - start)


def main() -> None:
    directory, inventory, count = sys.argv[1:]
    base = salt.config.minion_config(f"{directory}/minion")
    with open(inventory) as file:
        minions = list(json.load(file).items())[: int(count)]
    own = [{"id": name, "grains": grains, "file_client": "local"} for name, grains in minions]
    results, pillar_ms, cpu_ms = zip(*(compile_minion(base, each) for each in own), strict=True)
    by_name = dict(zip(dict(minions), results, strict=True))
    print(json.dumps({"results": by_name, "pillar_ms": pillar_ms[1:], "cpu_ms": cpu_ms[1:]}))


if __name__ == "__main__":
    main()
