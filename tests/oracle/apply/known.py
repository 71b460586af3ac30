"""Trials in which Salt is plainly wrong, or in which hostctl is more careful on purpose.

docs/compatibility.md lists each kind by its name here.
"""

from collections.abc import Callable

from apply.pair import Pair, changes_nothing, fails


def null_is_left_out(pair: Pair) -> bool:
    """Where Salt would write the word None, or forget the other conditions."""
    arguments = ["backup", "creates", "identifier", "minute", "hour", "dayweek"]
    arguments += ["match_type", "status_type"]
    blanks = ["identifier", *(["version"] if pair.calls("gem.") else [])]
    is_blank = pair.trial.odd in blanks and not pair.state[pair.trial.odd]
    return is_blank or (pair.trial.odd in arguments and pair.state[pair.trial.odd] is None)


def odd_value(pair: Pair) -> bool:
    """Salt stumbles over null, over an empty value, or over a number in place of text."""
    values = [pair.state[pair.trial.odd]] if pair.trial.odd else []
    is_odd = any(not value or isinstance(value, int) for value in values)
    texts = ["text", "content", "not_found_content", "comment", "user", "group"]
    has_number = any(state.get(key) in (2, 7) for state in pair.trial.states for key in texts)
    return (is_odd or has_number) and any(False in run.results for run in pair.salt.runs[1:])


def unused_argument(pair: Pair) -> bool:
    return pair.calls("archive.") and pair.salt_says(
        "argument 'undeclared'", "for trim_output", "int(trim_output)"
    )


def dangling_link(pair: Pair) -> bool:
    return pair.calls("file.") and pair.was.endswith(" gone")


def link_stays(pair: Pair) -> bool:
    is_through = pair.calls(
        "file.blockreplace", "file.rename", "file.copy", "file.absent"
    ) or pair.state.get("clean_parent")
    return bool(is_through) and pair.was.startswith("link")


def planted_link(pair: Pair) -> bool:
    return any("could have planted it" in run.comment for run in pair.hostctl.runs)


def forced_link(pair: Pair) -> bool:
    return pair.calls("file.symlink") and pair.state.get("force") is True and "folder" in pair.was


def settles(pair: Pair) -> bool:
    """Salt changes the machine again on its second run, or fails on it, and hostctl does not."""
    _, salt, salt_again = pair.salt.runs
    _, ours, ours_again = pair.hostctl.runs
    is_restless = salt_again.machine != salt.machine or (salt.results, salt_again.results) == (
        [True],
        [False],
    )
    has_settled = ours_again.machine == ours.machine and not any(ours_again.changes)
    is_alike = ours.machine in (salt.machine, salt_again.machine)
    return is_restless and has_settled and (is_alike or pair.calls("file.line", "file.append"))


def commented_once(pair: Pair) -> bool:
    regex = str(pair.state.get("regex"))
    meets_comments = regex in ("^", "$", "", r"\n") or regex.startswith("^#?")
    return pair.calls("file.comment", "file.uncomment") and meets_comments


def open_last_line(pair: Pair) -> bool:
    is_open = " file " in pair.content and not pair.content.endswith(("\\n'", "b''"))
    return pair.calls("file.keyvalue", "file.blockreplace") and is_open


def one_line_break(pair: Pair) -> bool:
    is_first = pair.state.get("location") == "start" and str(pair.state.get("content")).endswith(
        "\n"
    )
    return is_first and (not pair.content or pair.content.endswith("b''"))


def zero_is_root(pair: Pair) -> bool:
    return any(repr(pair.state.get(key)) == "0" for key in ["user", "group"])


def tidy_cron_comment(pair: Pair) -> bool:
    comment = str(pair.state.get("comment"))
    return pair.calls("cron.present") and comment != comment.strip("# \n")


def added_line_break(pair: Pair) -> bool:
    """On the second run, `.*` takes the carriage return of the line that the first one added."""
    adds = pair.state.get("append_if_not_found") or pair.state.get("prepend_if_not_found")
    return bool(adds and ".*" in str(pair.state.get("pattern")) and "\\r" in pair.content)


def early_parents(pair: Pair) -> bool:
    is_refused = "check_cmd refused" in pair.hostctl.runs[1].comment and fails(pair.salt)
    return is_refused and not any(
        path in pair.salt.before or path == pair.name for path in pair.differing_paths()
    )


def own_unpacking(pair: Pair) -> bool:
    source, options = str(pair.state.get("source")), str(pair.state.get("options"))
    is_for_tar = options.startswith("--") and source.endswith(".zip")
    picks_members = options == "-j" or options.startswith("--exclude")
    reaches_beyond = fails(pair.salt) or pair.state.get("user") or pair.state.get("group")
    return pair.calls("archive.") and (
        is_for_tar or picks_members or bool("dotted" in source and reaches_beyond)
    )


def missing_section(pair: Pair) -> bool:
    sections = pair.state["sections"] if pair.calls("ini.options_absent") else None
    return isinstance(sections, dict) and any(f"[{name}]" not in pair.was for name in sections)


def owner_of_top(pair: Pair) -> bool:
    recurse = pair.state.get("recurse")
    left_out = {"user", "group", "mode"} - set(recurse if isinstance(recurse, list) else [])
    given = {key.removeprefix("dir_") for key in pair.state}
    return bool(recurse and left_out & given) and changes_nothing(pair.salt)


KNOWN: dict[str, Callable[[Pair], bool]] = {
    "Stray bytes are kept": lambda pair: pair.salt_says("codec can't decode"),
    "`ini.sections_present` works": lambda pair: pair.salt_says("keyword argument 'section'"),
    "A dangling link leads to a new file": dangling_link,
    "A link that another user owns is not followed": planted_link,
    "An odd value does not crash the state": odd_value,
    "Null leaves an argument out": null_is_left_out,
    "An unused argument does not fail an extraction": unused_argument,
    "An edit leaves a link in place": link_stays,
    "`force` replaces a directory with a link": forced_link,
    "A plain `backupname` lies beside the original": lambda pair: (
        pair.state.get("backupname") in ("old", "x")
    ),
    "One run is enough": settles,
    "`file.comment` takes one line at a time, and passes over comments": commented_once,
    "A last line is ended before another is added": open_last_line,
    "A line gets one line break": one_line_break,
    "Zero is root": zero_is_root,
    "Any file can be compared loosely": lambda pair: (
        "ignore_whitespace" in pair.state and pair.salt_says("values to unpack")
    ),
    "An empty source adds nothing": lambda pair: pair.salt_says(
        "Failed to read rendered template file"
    ),
    "An empty file can be edited": lambda pair: pair.salt_says("cannot mmap an empty file"),
    "A job's comment is trimmed": tidy_cron_comment,
    "Added lines end as the file's first line does": added_line_break,
    "`makedirs` comes before `check_cmd`": early_parents,
    "An account with no password stays locked": lambda pair: pair.salt_says(
        "{'password_lock': False}"
    ),
    "A separator can be any text": lambda pair: pair.calls("ini.") and pair.salt_says("re.error"),
    "A missing section has no options to remove": missing_section,
    "hostctl unpacks archives itself": own_unpacking,
    "`ext_version` may have a dot": lambda pair: any(
        "." in str(state.get("ext_version")) for state in pair.trial.states
    ),
    "A route that rejects is no default route": lambda pair: (
        pair.calls("network.default_route") and pair.salt_says("'!n'")
    ),
    "`status_type: list` takes a single status": lambda pair: (
        pair.calls("http.query") and pair.salt_says("object is not iterable")
    ),
    "`recurse` does not excuse the directory itself": owner_of_top,
}
