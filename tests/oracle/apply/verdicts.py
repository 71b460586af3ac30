"""Judges a trial."""

from apply.details import DETAILS, Eraser
from apply.known import KNOWN
from apply.pair import Pair, changes_nothing, fails, foretells
from apply.snapshot import Snapshot

SILENT = "a silent difference"
# The keys of a function's value that differ from one run to the next, or that are for people.
VOLATILE = {
    "pid",
    "inode",
    "atime",
    "ctime",
    "mtime",
    "st_atime",
    "st_ctime",
    "st_mtime",
    "comment",
    "error",
    "errors",
}
TRUE_CHANGES = "`changes` says whether anything changed"
TRUE_PREVIEW = "A preview says what the run will do"
LATE_FAILURE = "A preview may miss a failure"
NAMES = [TRUE_CHANGES, TRUE_PREVIEW, LATE_FAILURE, *DETAILS, *KNOWN]


def erased(pair: Pair, machine: Snapshot, erasers: list[Eraser]) -> Snapshot:
    for erase in erasers:
        found = {path: erase(pair, path, text) for path, text in machine.items()}
        machine = {path: text for path, text in found.items() if text is not None}
    return machine


def explain_machines(pair: Pair) -> str | None:
    """The last of the details that must be erased for both real runs to leave the same machine."""
    for count, name in enumerate(["same", *DETAILS]):
        erasers = list(DETAILS.values())[:count]
        if all(
            erased(pair, salt.machine, erasers) == erased(pair, ours.machine, erasers)
            for salt, ours in zip(pair.salt.runs[1:], pair.hostctl.runs[1:], strict=True)
        ):
            return name
    return None


def explain_changes(pair: Pair) -> str | None:
    """Where the engines disagree on whether a run changed anything, the machine decides."""
    salt, ours = pair.salt.runs, pair.hostctl.runs
    disputed = [index for index in (1, 2) if salt[index].changes != ours[index].changes]
    if any(
        ours[index].changes[-1] != (ours[index].machine != ours[index - 1].machine)
        for index in disputed
    ):
        return None
    return TRUE_CHANGES if disputed else "same"


def explain_preview(pair: Pair) -> str | None:
    if pair.salt.runs[0].results == pair.hostctl.runs[0].results:
        return "same"
    if fails(pair.hostctl):
        return TRUE_PREVIEW if fails(pair.hostctl, 0) else LATE_FAILURE
    return TRUE_PREVIEW if foretells(pair.hostctl) else None


def without_volatile(value: object) -> object:
    if isinstance(value, dict):
        return {key: without_volatile(inner) for key, inner in value.items() if key not in VOLATILE}
    if isinstance(value, str) and value.startswith("--- \n+++ \n"):
        return "a diff"
    return list(map(without_volatile, value)) if isinstance(value, list) else value


def reports_alike(pair: Pair) -> bool:
    """Whether a function gives Salt's value, or a state's `changes` has Salt's keys."""
    salt, ours = pair.salt.runs[1].last_changes, pair.hostctl.runs[1].last_changes
    if pair.trial.family == "functions":
        return fails(pair.salt) or without_volatile(salt) == without_volatile(ours)
    # Salt names each path inside a removed folder too, and names paths through a link.
    wanted = {key for key in salt if not (pair.calls("file.directory") and key.startswith("/"))}
    return fails(pair.salt) or not ours or wanted <= ours.keys()


def verdict(pair: Pair) -> str:
    salt, ours = pair.salt, pair.hostctl
    if ours.refusal:
        return "both fail" if fails(salt) else "only hostctl fails, before the run"
    if ours.runs[0].machine != ours.before:
        return SILENT
    if [run.results for run in salt.runs[1:]] == [run.results for run in ours.runs[1:]]:
        found = [explain_machines(pair), explain_changes(pair), explain_preview(pair)]
        if None not in found and not reports_alike(pair):
            return next((name for name, holds in KNOWN.items() if holds(pair)), SILENT)
        if None not in found:
            agreed = "both fail" if fails(salt) else "same"
            return next((name for name in found if name and name != "same"), agreed)
    if fails(ours) and fails(ours, 2) and changes_nothing(ours):
        return "both fail" if fails(salt) else "only hostctl fails, and changes nothing"
    return next((name for name, holds in KNOWN.items() if holds(pair)), SILENT)
