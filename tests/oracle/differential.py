"""Compares hostctl's Wasm renderers with Salt on generated templates or YAML."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from engines import Answer, Engines
from jinja_templates import Templates
from yaml_documents import Documents

BATCH = 2000

# The refusals that docs/compatibility.md lists. Any other error where Salt has text is a fault.
DOCUMENTED_REFUSALS = ["cannot be turned into text"]


def verdict(salt: Answer, hostctl: Answer) -> str:
    if "the plugin" in hostctl.error:
        return "different"
    if salt.text == hostctl.text:
        return "both fail" if salt.text is None else "same text"
    if any(refusal in hostctl.error for refusal in DOCUMENTED_REFUSALS):
        return "documented refusal"
    return "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["jinja", "yaml"])
    parser.add_argument("--render-each", type=Path, required=True, help="that example, built")
    parser.add_argument("--count", type=int, default=BATCH)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    generator = (Templates if options.kind == "jinja" else Documents)(random.Random(options.seed))
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        engines = Engines(Path(scratch))
        while remaining := options.count - verdicts.total():
            batch = [generator.template() for _ in range(min(BATCH, remaining))]
            answers = engines.hostctl(batch, options.render_each)
            for template, ours in zip(batch, answers, strict=True):
                theirs = engines.salt(template)
                found = verdict(theirs, ours)
                verdicts[found] += 1
                if found == "different":
                    print(f"{template!r}\n     Salt: {theirs}\n  hostctl: {ours}", flush=True)
    print(f"{options.kind}, seed {options.seed}:", dict(sorted(verdicts.items())))
    sys.exit(verdicts["different"] > 0)


if __name__ == "__main__":
    main()
