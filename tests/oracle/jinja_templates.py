"""Generates templates from jinja.grammar, whose rules are typed so that most of them render."""

import json
import random
from pathlib import Path

from grammar import Grammar

VARIABLES = "{% set i, s, l, d, ns = 3, 'Ab c', [3, 1, 2], {'b': 1, 'a': 'x'}, namespace(n=0) %}"
OPTIONS = ["trim_blocks", "lstrip_blocks", "keep_trailing_newline"]


class Templates:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.grammar = Grammar(Path(__file__).with_name("jinja.grammar").read_text(), chance)

    def template(self) -> str:
        if self.chance.random() < 0.6:
            return VARIABLES + "{{ " + self.grammar.expand("any", self.chance.randint(2, 4)) + " }}"
        options = {name: True for name in OPTIONS if self.chance.random() < 0.25}
        body = self.grammar.expand("template", self.chance.randint(4, 7))
        return f"#jinja2:{json.dumps(options)}\n{VARIABLES}{body}"
