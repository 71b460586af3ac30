"""Generates templates that load a YAML document with the yaml renderer, or dump some data."""

import random
from pathlib import Path

from grammar import Grammar

LOAD = "{{ [salt['slsutil.renderer'](string=%r, default_renderer='yaml')] }}"
DAMAGE = ["", "", " ", "\n", "\t", ":", "- ", "'", '"', "#", ",", "]", "{", "&", "? "]


class Documents:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.grammar = Grammar(Path(__file__).with_name("yaml.grammar").read_text(), chance)

    def template(self) -> str:
        if self.chance.random() < 0.4:
            return "{% set twice = [1] %}{{ " + self.grammar.expand("dump", 5) + " }}"
        text = self.grammar.expand("start", 1) + "\n" + self.block("", 3)
        if self.chance.random() < 0.15:
            at = self.chance.randrange(len(text))
            text = text[:at] + self.chance.choice(DAMAGE) + text[at + self.chance.randint(0, 1) :]
        return LOAD % text

    def block(self, indent: str, depth: int) -> str:
        is_list = indent and self.chance.random() < 0.4
        lines = []
        for _ in range(self.chance.randint(1, 3)):
            head = indent + ("-" if is_list else self.grammar.expand("key", 2) + ":")
            inner = indent + " " * self.chance.choice([1, 2, 2, 4])
            if depth and self.chance.random() < 0.3:
                lines.append(f"{head}\n{self.block(inner, depth - 1)}")
            else:
                value = self.grammar.expand("value", 4).replace("\n", "\n" + inner)
                lines.append(f"{head} {value}\n")
        return "".join(lines)
