"""How likely a sentence is to bind later work, as a rule in any wording or as the lifting of one.

This is a guess, so it only decides which of the person's words are kept longest. It is a logistic
regression on words and pairs of words, whose weights `python -m benchmarks.ranking train` writes.
"""

import math
from functools import cache
from importlib.resources import files
from itertools import pairwise

from memd.core.text.terms import words

WEIGHTS = files(__package__) / "binding.tsv"
BIAS = "<bias>"

_MOST_CHARS = 400


def binding(sentence: str) -> float:
    """From 0, for a request or a remark, to 1."""
    return probability(features(sentence), _weights())


def probability(found: dict[str, float], weights: dict[str, float]) -> float:
    return 1 / (1 + math.exp(-sum(weights.get(name, 0.0) * value for name, value in found.items())))


def features(sentence: str) -> dict[str, float]:
    """Each feature of a sentence with its value, which is less the more of them there are."""
    said = words(sentence[:_MOST_CHARS].lower())
    marked = ["^", *said, "?" if sentence.rstrip().endswith(("?", "？")) else "$"]
    characters = (character for word in said if not word.isascii() for character in word)
    endings = (f"-{word[-2:]}" for word in said if len(word) > 4)
    names = dict.fromkeys([*marked[1:], *map(" ".join, pairwise(marked)), *characters, *endings])
    return dict.fromkeys(names, len(names) ** -0.5) | {BIAS: 1.0}


@cache
def _weights() -> dict[str, float]:
    rows = (line.split("\t") for line in WEIGHTS.read_text(encoding="utf-8").splitlines())
    return {name: float(weight) for name, weight in rows}
