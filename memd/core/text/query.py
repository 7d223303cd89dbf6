"""Keyword search: the terms that stand for a text, and how well a text answers a query.

The index splits words at anything but letters and digits. So that it also finds the parts of a camelCase
name, and words in scripts written without spaces, both texts and queries are spaced out first.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from memd.core.text.clipping import listed
from memd.core.text.terms import UNSPACED, is_common, words

_CHARACTER = re.compile(f"[{UNSPACED}]")
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=.[a-z]{2}))")
_LATIN_WORD = re.compile(r"[A-Za-z0-9]{3,80}")

QUERY_CHARS = 2_000
VERBATIM = 0.98  # The score for the query as it was typed, but for its case.
NO_EXACT_MATCH = "That text occurs nowhere as typed. These are partial matches."
_PHRASE_TERMS = 48
_MOST_WORDS = 16
_WINDOW_CHARS = 200
_PLACES_PER_WORD = 10


def spaced(text: str) -> str:
    text = _HUMP.sub(" ", text)
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", text)


def whole_names(text: str) -> str:
    """The names that `spaced` takes apart, for those who type them in lower case."""
    return " ".join(sorted(word for word in set(_LATIN_WORD.findall(text)) if _HUMP.search(word)))


@dataclass(frozen=True)
class Match:
    score: float  # 1 for the query as it was typed; less, the fewer of its words stand together.
    snippet: str
    missing: tuple[str, ...] = ()  # The query's words that the text lacks.


class Query:
    """What someone searches for."""

    def __init__(self, text: str) -> None:
        typed = text[:QUERY_CHARS].strip()
        self.text = typed[1:-1] if len(typed) > 2 and typed[0] == typed[-1] in "\"'`" else typed
        self._exact = _squashed(self.text)

    @cached_property
    def phrase(self) -> list[str]:
        return terms(self.text)[:_PHRASE_TERMS]

    @cached_property
    def words(self) -> list[str]:
        """Those worth looking for one by one."""
        found = words(self.text)
        telling = [word for word in found if not is_common(word)] or found
        return sorted(dict.fromkeys(telling), key=_weight, reverse=True)[:_MOST_WORDS]

    def is_in(self, text: str) -> bool:
        return self._exact.lower() in _squashed(text).lower()

    def match(self, text: str, chars: int = _WINDOW_CHARS) -> Match:
        text = _squashed(text)
        folded = text.lower()
        for score, at in (1.0, text.find(self._exact)), (VERBATIM, folded.find(self._exact.lower())):
            if at >= 0:
                return Match(score, _excerpt(text, at, len(self._exact), chars))
        parts = {part.lower() for word in self.words for part in _HUMP.sub(" ", word).split()}
        places = sorted((at, part) for part in parts for at in _places(folded, part))
        missing = tuple(word for word in self.words if word.lower() not in folded)
        if not places:
            return Match(0.0, _excerpt(text, 0, 0, chars), missing)

        def share(first: int, stop: int) -> float:
            return sum(map(_weight, {part for _, part in places[first:stop]})) / sum(map(_weight, parts))

        def share_nearby(first: int) -> float:
            return share(first, bisect_right(places, (places[first][0] + chars * 3 // 4, "")))

        best = max(range(len(places)), key=share_nearby)
        score = 0.65 * share_nearby(best) + 0.3 * share(0, len(places))
        return Match(round(score, 2), _excerpt(text, places[best][0], 0, chars), missing)


def partial(missing: Sequence[str]) -> str:
    """How a match that is not exact is marked, given the words that it lacks."""
    return f"partial match, without {listed(list(missing), 3)}" if missing else "partial match, words apart"


def terms(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", spaced(text))


def _places(text: str, word: str) -> list[int]:
    places: list[int] = []
    while len(places) < _PLACES_PER_WORD and (at := text.find(word, places[-1] + 1 if places else 0)) >= 0:
        places.append(at)
    return places


def _weight(word: str) -> int:
    """Longer words are rarer."""
    return min(len(word.encode()), 10)


def _squashed(text: str) -> str:
    return " ".join(text.split())


def _excerpt(text: str, at: int, length: int, chars: int) -> str:
    start = max(0, min(at - chars // 4, len(text) - chars))
    stop = max(start + chars, at + length)
    return "…" * (start > 0) + text[start:stop] + "…" * (stop < len(text))
