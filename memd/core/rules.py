"""The person's standing rules, and the sentences that reverse them."""

import re
from collections.abc import Sequence

from memd.core.speech import passages, sentences

_CUE = re.compile(r"\b(?:always|never|don't|do not|from now on|must)\b|不要|以后|别再|必须", re.IGNORECASE)
_LIFT = re.compile(r"\b(?:actually|forget|is fine|you can)\b|可以", re.IGNORECASE)


def strength(sentence: str) -> float:
    """How surely a sentence is a standing rule, from 0 to 1."""
    return 0.7 if _CUE.search(sentence) else 0.0


def find_rules(text: str) -> list[str]:
    """The standing rules in one message of the person's, as typed."""
    return [sentence for sentence in _typed(text) if strength(sentence) >= 0.5]


def reverses(later: str, earlier: str) -> bool:
    """Whether a later sentence plausibly lifts or changes an earlier rule."""
    words = [set(re.findall(r"\w{4,}", text.lower())) for text in (later, earlier)]
    return bool(_LIFT.search(later) and words[0] & words[1])


def find_reversals(text: str, standing: Sequence[str]) -> list[tuple[str, str]]:
    """Each standing rule that this message reverses, with the sentence that does it."""
    return [(rule, later) for later in _typed(text) for rule in standing if reverses(later, rule)]


def _typed(text: str) -> list[str]:
    return [s for passage in passages(text) if passage.kind == "typed" for s in sentences(passage.text)]
