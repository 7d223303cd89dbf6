"""Model-written messages, one to a line, in two sets: `tuning`, and `held_out`, which nothing is fitted to.

In rules.txt, `[[…]]` marks the rule inside a longer message, and ` ==> ` leads to a later reversal.
"""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent


class Planted(NamedTuple):
    message: str
    rule: str
    reversal: str

    def overlaps(self, found: str) -> bool:
        return any(text and (text in found or found in text) for text in (self.rule, self.reversal))


def planted_in(wording: str) -> list[Planted]:
    return [_planted(line) for line in (FOLDER / wording / "rules.txt").read_text().splitlines()]


def ordinary_in(wording: str) -> list[str]:
    return (FOLDER / wording / "ordinary.txt").read_text().splitlines()


def is_chinese(text: str) -> bool:
    return bool(re.search("[一-鿿]", text))


def _planted(line: str) -> Planted:
    message, _, reversal = line.partition(" ==> ")
    marked = re.search(r"\[\[(.*)\]\]", message)
    return Planted(re.sub(r"\[\[|\]\]", "", message), marked[1] if marked else message, reversal)
