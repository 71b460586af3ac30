"""Expands a grammar at random. In a rule, `$name` stands for one of that name's alternatives."""

import random
import re
from string import Template


class Grammar:
    """Rules are `name:` lines, each followed by indented lines of alternatives.

    ` ¦ ` separates those on one line, and `⏎` is a line break.
    At the depth limit only alternatives without a `$` are chosen, if the rule has any.
    """

    def __init__(self, text: str, chance: random.Random) -> None:
        self.chance = chance
        self.rules: dict[str, list[str]] = {}
        for name, body in re.findall(r"^(\w+):\n((?:  .*\n)+)", text, re.MULTILINE):
            lines = [line[2:].replace("⏎", "\n") for line in body.split("\n")[:-1]]
            self.rules[name] = [choice for line in lines for choice in line.split(" ¦ ")]
        self.leaves = {
            name: [choice for choice in choices if "$" not in choice.replace("$$", "")]
            for name, choices in self.rules.items()
        }

    def expand(self, name: str, depth: int) -> str:
        stop = depth <= 0 or self.chance.random() < 0.25
        choice = self.chance.choice((stop and self.leaves[name]) or self.rules[name])

        def replace(found: re.Match[str]) -> str:
            inner = found["named"] or found["braced"]
            return self.expand(inner, depth - 1) if inner else "$"

        return Template.pattern.sub(replace, choice)
