"""Details of the files in which hostctl differs from Salt on purpose.

Each function takes one of them out of a path's description. A trial may differ in several at once.
docs/compatibility.md lists each by its name here.
"""

import ast
import re
from collections.abc import Callable

from apply.pair import Pair

Eraser = Callable[[Pair, str, str], str | None]
OWNER = re.compile(r" \w+:\w+")


def line_breaks(pair: Pair, _path: str, text: str) -> str:
    edits = ["append", "prepend", "line", "keyvalue", "replace", "blockreplace"]
    return text.replace("\\r", "") if pair.calls(*(f"file.{name}" for name in edits)) else text


def backups_owner(pair: Pair, path: str, text: str) -> str:
    has_suffix = "." in path or path == f"{pair.name}{pair.state.get('backup')}"
    is_backup = pair.calls("file.") and path not in pair.salt.before and has_suffix
    return OWNER.sub("", text, count=1) if is_backup and not pair.calls("file.recurse") else text


def preserved_owner(pair: Pair, _path: str, text: str) -> str:
    is_preserved = pair.calls("file.copy") and pair.state.get("preserve")
    return OWNER.sub("", text, count=1) if is_preserved else text


def special_bits(pair: Pair, _path: str, text: str) -> str:
    return text.removeprefix("2") if pair.calls("file.line") else text


def existing_folder(pair: Pair, path: str, text: str) -> str:
    is_root = "dotted" in str(pair.state.get("source")) and pair.name.startswith(path)
    is_kept = pair.calls("archive.") and (path in pair.salt.before or is_root)
    return "folder" if is_kept and text.endswith("folder") else text


def ini_layout(pair: Pair, path: str, text: str) -> str | None:
    """Leaves the owner and mode, the sections, and the last value of each option."""
    if not pair.calls("ini.") or path != pair.name:
        return text
    about, _, content = text.partition(" file ")
    separator = str(pair.state.get("separator") or "=")
    section, options = "", {}
    for line in ast.literal_eval(content).decode("latin-1").splitlines():
        key, found, value = line.partition(separator)
        section = line.strip() if line.startswith("[") else section
        if line.startswith("[") or (found and not line.startswith(("#", ";"))):
            options[section, key.strip()] = value.strip()
    return f"{about} {sorted(options.items())}" if options else None


def crontab_layout(pair: Pair, path: str, text: str) -> str:
    """Applies only where hostctl has not written the table."""
    if path != "crontab" or pair.hostctl.runs[2].machine != pair.hostctl.before:
        return text
    return str(sorted(line for line in text.split("\n") if line and "managed by Salt" not in line))


def cron_comment(pair: Pair, path: str, text: str) -> str:
    is_special = path == "crontab" and "@daily" in pair.salt.before[path]
    return text.replace("# why ", "# ") if is_special else text


DETAILS: dict[str, Eraser] = {
    "Added lines end as the file's first line does": line_breaks,
    "A backup has its original's owner": backups_owner,
    "`preserve` keeps the owner": preserved_owner,
    "`file.line` keeps the setgid bit": special_bits,
    "An archive leaves existing folders as they are": existing_folder,
    "An INI file keeps more of its layout": ini_layout,
    "A crontab in which nothing changes is not written": crontab_layout,
    "A comment stays with its job": cron_comment,
}
