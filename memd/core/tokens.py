"""Counting tokens when there is no vocabulary to count with."""

from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase, digits

Count = Callable[[str], int]

_MOST_LINES = 20_000
_LOWER, _UPPER, _DIGIT, _SPACE, _SIGN, _WIDE = range(6)


def _class_of(byte: int) -> int:
    groups = {_LOWER: ascii_lowercase, _UPPER: ascii_uppercase, _DIGIT: digits, _SPACE: " \t"}
    return next((c for c, members in groups.items() if chr(byte) in members), _SIGN if byte < 128 else _WIDE)


_CLASSES = bytes(map(_class_of, range(256)))
# Tokens per byte of each class, fitted to cl100k on agent transcripts and rounded up.
_WEIGHTS = {_LOWER: 0.2, _UPPER: 0.55, _DIGIT: 0.9, _SPACE: 0.2, _SIGN: 0.62, _WIDE: 0.45}


def estimate(text: str) -> int:
    classes = text.encode().translate(_CLASSES)
    return int(sum(classes.count(c) * weight for c, weight in _WEIGHTS.items())) + bool(text)


class LineCosts(dict[str, int]):
    """The tokens of each line with its line break, counted once."""

    def __init__(self, count: Count) -> None:
        self._count = count

    def __missing__(self, line: str) -> int:
        if len(self) >= _MOST_LINES:
            self.clear()
        cost = self[line] = self._count(f"{line}\n")
        return cost


def clip(text: str, budget: int, count: Count) -> str:
    """The start of `text`, within `budget` tokens."""
    while (tokens := count(text)) > max(budget, 0):
        text = text[: int(len(text) * max(budget, 0) / tokens * 0.98)]
    return text
