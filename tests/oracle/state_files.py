"""Generates SLS files whose states order, extend and exclude each other."""

import random
from pathlib import Path

from grammar import Grammar


class StateFiles:
    def __init__(self, chance: random.Random) -> None:
        self.grammar = Grammar(Path(__file__).with_name("states.grammar").read_text(), chance)

    def template(self) -> str:
        return self.grammar.expand("sls", 9)
