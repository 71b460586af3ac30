"""Compares hostctl and its Wasm renderers with Salt on generated templates, YAML or states."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from engines import Answer, Engines
from jinja_templates import Templates
from state_files import StateFiles
from yaml_documents import Documents

BATCH = 2000
GENERATORS: dict[str, type[Templates | Documents | StateFiles]] = {
    "jinja": Templates,
    "yaml": Documents,
    "states": StateFiles,
}

# Where only one side fails, as docs/compatibility.md explains, its error has one of these.
ONLY_HOSTCTL_FAILS = ["cannot be turned into text"]
ONLY_SALT_FAILS = ["_GroupTuple.__new__()"]


def verdict(salt: Answer, hostctl: Answer) -> str:
    if "the plugin" in hostctl.error:
        return "different"
    if salt.text == hostctl.text:
        return "both fail" if salt.text is None else "same"
    if any(cause in hostctl.error for cause in ONLY_HOSTCTL_FAILS):
        return "only hostctl fails, as documented"
    if any(cause in salt.error for cause in ONLY_SALT_FAILS):
        return "only Salt fails, as documented"
    return "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=GENERATORS)
    parser.add_argument("--render-each", type=Path, required=True, help="that example, built")
    parser.add_argument("--count", type=int, default=BATCH)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    generator = GENERATORS[options.kind](random.Random(options.seed))
    stage = "low" if options.kind == "states" else "text"
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        engines = Engines(Path(scratch))
        while remaining := options.count - verdicts.total():
            batch = [generator.template() for _ in range(min(BATCH, remaining))]
            answers = engines.hostctl(batch, options.render_each, stage)
            if stage == "low":
                expected = engines.salt_lowstates(len(batch))
            else:
                expected = [engines.salt_text(template) for template in batch]
            for template, ours, theirs in zip(batch, answers, expected, strict=True):
                found = verdict(theirs, ours)
                verdicts[found] += 1
                if found == "different":
                    print(f"{template!r}\n     Salt: {theirs}\n  hostctl: {ours}", flush=True)
    print(f"{options.kind}, seed {options.seed}:", dict(sorted(verdicts.items())))
    sys.exit(verdicts["different"] > 0)


if __name__ == "__main__":
    main()
