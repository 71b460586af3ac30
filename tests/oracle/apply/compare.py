"""Applies generated states with Salt and with hostctl, and compares the results and the files."""

import argparse
import hashlib
import pickle
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from apply.pair import Pair
from apply.trials import FAMILIES, OLD_FAMILIES, Trial, Trials
from apply.verdicts import NAMES, SILENT, verdict
from apply.worker import History

BATCH = 500
HERE = Path(__file__).resolve().parent


def run_batch(trials: list[Trial], hostctl: str, salt: str = "") -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        namespaces = ["unshare", "--mount", "--net", "--pid", "--fork"]
        command = [sys.executable, "-c", "from apply.worker import main; main()", scratch, hostctl]
        return subprocess.check_output(
            [*namespaces, *command, salt], input=pickle.dumps(trials), cwd=HERE.parent
        )


def run_salt(trials: list[Trial], cache: Path | None, salt: str) -> bytes:
    sources = [
        (HERE / name).read_text()
        for name in ["salt_apply.py", "services.py", "site_files.py", "snapshot.py", "facts.py"]
    ]
    kept = cache and cache / hashlib.sha256(repr([trials, sources, salt]).encode()).hexdigest()
    if kept and kept.exists():
        return kept.read_bytes()
    answer = run_batch(trials, "", salt)
    if kept:
        kept.write_bytes(answer)
    return answer


def show(pair: Pair) -> None:
    print(f"{pair.trial.commands or ''}{pair.trial.states}")
    for name, history in [("Salt", pair.salt), ("hostctl", pair.hostctl)]:
        print(f"  {name}: {[(run.results, run.changes) for run in history.runs]}")
        print(f"    {history.runs[1].comment.strip()[-200:]!r}")
        print(f"    {str(history.runs[1].last_changes)[:400]}")
    for path in pair.differing_paths():
        print(f"  {path}: was {pair.salt.before.get(path)}")
        for name, history in [("Salt", pair.salt), ("hostctl", pair.hostctl)]:
            found = dict.fromkeys(run.machine.get(path) for run in history.runs[1:])
            print(f"    {name}: {list(found)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hostctl", type=Path, required=True)
    parser.add_argument("--count", type=int, default=BATCH)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--family", action="append", choices=FAMILIES | OLD_FAMILIES)
    parser.add_argument(
        "--old-salt", default="", help="a folder with Salt 3006, for the states that 3008 lacks"
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps Salt's answers")
    parser.add_argument("--show", default=SILENT, help="print the trials with this verdict")
    options = parser.parse_args()
    page = (HERE.parents[2] / "docs/compatibility.md").read_text()
    if unlisted := [name for name in NAMES if f"**{name}" not in page]:
        sys.exit(f"docs/compatibility.md does not list {unlisted}")
    generator = Trials(
        random.Random(options.seed),
        options.family or list(OLD_FAMILIES if options.old_salt else FAMILIES),
    )
    sizes = [min(BATCH, options.count - done) for done in range(0, options.count, BATCH)]
    batches = [[generator.trial(number) for number in range(1, size + 1)] for size in sizes]

    def compare(trials: list[Trial]) -> list[Pair]:
        salt: dict[int, History] = pickle.loads(run_salt(trials, options.cache, options.old_salt))
        ours: dict[int, History] = pickle.loads(run_batch(trials, str(options.hostctl.resolve())))
        return [Pair(trial, salt[trial.number], ours[trial.number]) for trial in trials]

    verdicts: Counter[str] = Counter()
    with ThreadPoolExecutor(2) as threads:
        for pair in (pair for pairs in threads.map(compare, batches) for pair in pairs):
            verdicts[found := verdict(pair)] += 1
            if found == options.show and pair.hostctl.runs:
                show(pair)
    for found, count in verdicts.most_common():
        print(f"{count:6} {found}")
    sys.exit(verdicts[SILENT] > 0)


if __name__ == "__main__":
    main()
