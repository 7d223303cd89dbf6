"""Weighing the signs that a sentence is a standing rule.

A rule has a form, such as a prohibition or a stated preference, and a reach beyond the task in hand.
A strong form needs no sign of reach, and a plain order needs a strong one. Doubts weigh less than zero.
"""

from collections.abc import Iterator, Mapping
from math import inf

from memd.core.text.phrases import Phrases

Signs = list[tuple[float, str]]  # Each is a weight, and the phrases that earn it.

_MOST_CLAUSES = 8
_MOST_SUPPORT = 0.45  # Hints alone make no rule.
_STRONG = 0.55
_ASIDE = -0.05  # A weak form counts for less after a comma than at the head of a statement.


class Wording:
    """How one language puts a rule. Phrases see lower case, with `§` in place of code and quotations."""

    def __init__(
        self, *, lists: Mapping[str, str], forms: Signs, hints: Signs, frames: Signs, setting: Signs
    ) -> None:
        """
        The strongest of the `forms` that open a clause counts. To it are added the `hints` in that clause,
        the `frames` in its statement, and the `setting` in the whole sentence. Three of the `lists` say how
        a sentence divides: a `break` ends a statement, an `opening` starts a clause, and `filler` is skipped.
        """
        self._break = Phrases("<break>", lists)
        self._opening = Phrases("<opening>", lists)
        self._filler = Phrases(r"[^\w§]{0,4}(<filler>[\s,，*]*)*", lists)
        self._forms, self._hints, self._frames, self._setting = (
            [(weight, Phrases(source, lists)) for weight, source in sorted(signs, reverse=True)]
            for signs in (forms, hints, frames, setting)
        )

    def weigh(self, sentence: str) -> float:
        best = max(map(self._weigh_statement, self._break.pattern.split(sentence)[:_MOST_CLAUSES]))
        return best + sum(_weights(self._setting, sentence)) if best > -inf else 0.0

    def _weigh_statement(self, statement: str) -> float:
        starts = [0, *(opening.end() for opening in self._opening.pattern.finditer(statement))]
        best = max(self._weigh_clause(statement[at:].strip(), at > 0) for at in starts[:_MOST_CLAUSES])
        return best + sum(_weights(self._frames, statement)) if best > -inf else best

    def _weigh_clause(self, clause: str, is_aside: bool) -> float:
        filler = self._filler.opens(clause)
        clause = clause[filler.end() :] if filler else clause
        form = next((weight for weight, phrases in self._forms if phrases.opens(clause)), None)
        if form is None:
            return -inf
        hints = list(_weights(self._hints, clause))
        support = min(sum(weight for weight in hints if weight > 0), _MOST_SUPPORT)
        doubt = sum(weight for weight in hints if weight < 0)
        return form + support + doubt + (_ASIDE if is_aside and form < _STRONG else 0.0)


def _weights(signs: list[tuple[float, Phrases]], text: str) -> Iterator[float]:
    return (weight for weight, phrases in signs if phrases.found_in(text))
