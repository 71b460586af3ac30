"""Generates trials: a starting folder, and states with ordinary and odd arguments."""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from grammar import Grammar

# Each family's share of the trials. Those that start many programs are slow in Salt.
FAMILIES = {
    "file": 62, "cmd": 7, "archive": 5, "ini": 5, "conditions": 4, "requisites": 5, "module": 3,
    "host": 2, "grains": 1, "accounts": 3, "cron": 2, "pkg": 1, "functions": 8,
    "upkeep": 8, "mount": 3, "x509": 2, "alias": 1, "environ": 1, "kmod": 1, "http": 1, "git": 1,
    "postgres": 1, "blockdev": 0.3, "virtualenv": 0.1,
}  # fmt: skip
# Salt 3008 no longer has these states.
OLD_FAMILIES = {"apache": 4, "gem": 2, "npm": 1}
ODD_VALUES: list[object] = [None, None, None, "", "", 0, [], {}, False, True, "x", ["x"]]

# An odd value for one of these stops Salt's whole run, or reaches outside the trial.
NEVER_ODD = re.compile(r"fun|name|filename|(require|watch|onchanges|onfail|prereq)(_\w+)?")

LINES = [
    "port 22", "port 22", "#port 22", "# port 80", "key = old", "key=old", "  indented", "",
    "# BEGIN\nold\n# END", "# BEGIN", "KEY = 1", "é", "port  80", "end", "7",
]  # fmt: skip
INI_LINES = ["key = old", "port=22", "# key = 1", "; note", "", "Key = a b", "added: 1"]

# What is at a path: its kind, its mode, its owner, and its bytes (as Latin-1) or target.
Node = tuple[str, int, str, str]
State = dict[str, Any]


@dataclass
class Trial:
    number: int
    family: str
    files: dict[str, Node]
    commands: list[str]
    states: list[State]
    odd: str | None
    """The argument that was given an odd value."""


def folder_of(number: int) -> str:
    return f"/trials/{number}"


class Trials:
    def __init__(self, chance: random.Random, families: list[str]) -> None:
        self.chance, self.families = chance, families
        self.grammar = Grammar(Path(__file__).with_name("trials.grammar").read_text(), chance)

    def trial(self, number: int) -> Trial:
        shares = [(FAMILIES | OLD_FAMILIES)[name] for name in self.families]
        [family] = self.chance.choices(self.families, shares)
        text = self.grammar.expand(family, 20).replace("№", str(number))
        entries = yaml.safe_load("[" + re.sub("(?<!E)@", folder_of(number), text) + "]")
        states = [entry for entry in entries if "fun" in entry]
        commands = [entry["sh"] for entry in entries if "sh" in entry]
        odd = self.spoil(states[-1], family)
        return Trial(number, family, self.files(), commands, states, odd)

    def spoil(self, state: State, family: str) -> str | None:
        """Sometimes gives an argument an odd value, or adds one that Salt does not declare."""
        shared = {"cron": ["user"], "mount": ["config"], "npm": ["dir"], "git": ["target"]}.get(
            family, []
        )
        if family == "functions":
            return None
        keys = [key for key in state if not NEVER_ODD.fullmatch(key) and key not in shared]
        draw = self.chance.random()
        if draw < 0.03:
            state["undeclared"] = 1
        elif draw < 0.3 and keys:
            key = self.chance.choice(keys)
            state[key] = self.chance.choice(ODD_VALUES)
            return key
        return None

    def file(self, lines: list[str]) -> Node:
        text = "".join(line + "\n" for line in lines).encode().decode("latin-1")
        unusual = [text[:-1], text.replace("\n", "\r\n"), "", "# caf\xe9\n" + text]
        text = self.chance.choice([text] * 9 + unusual)
        owner = self.chance.choice(["root", "root", "daemon"])
        return ("file", self.chance.choice([0o644, 0o644, 0o600, 0o755]), owner, text)

    def files(self) -> dict[str, Node]:
        def some(lines: list[str], most: int) -> list[str]:
            return self.chance.choices(lines, k=self.chance.randint(1, most))

        def link(target: str) -> Node:
            return ("link", 0, "root", target)

        folder: Node = ("folder", self.chance.choice([0o755, 0o750]), "root", "")
        ini = ["[main]", *some(INI_LINES, 3), *self.chance.choice([[], ["[extra]", "port = 1"]])]
        found = {
            "g": self.file(some(LINES, 6)),
            "i": self.file(self.chance.choice([[], [], ["key = top"]]) + ini),
            "j": self.file([self.chance.choice(['{"a": {"z": 22}, "c": 1}', "b: 7", "[1]", "{"])]),
            "f": self.chance.choice([self.file(some(LINES, 4)), link("g"), link("gone"), folder]),
        }
        top = self.chance.choice(["d", "d", "d", "real", None])
        if top:
            found[top] = found[f"{top}/sub"] = folder
            for name in ["a", "b.txt", "sub/c", "extra"]:
                if self.chance.random() < 0.7:
                    found[f"{top}/{name}"] = self.file([name])
            if self.chance.random() < 0.3:
                found[f"{top}/out-link"] = link("../g")
        return found | ({"d": link("real")} if top == "real" else {})
