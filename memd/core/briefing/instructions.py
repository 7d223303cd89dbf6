"""Whether a project's instruction files, such as AGENTS.md, already say what a line says."""

from functools import lru_cache

from memd.core.extract.rules import subject
from memd.core.text.sentences import sentences
from memd.core.text.terms import is_negative

_SAID = 0.8  # The share of a sentence's words that another has when it says the same.
_MOST_BESIDES = 4  # Times as many words. A long sentence holds those of a short one by chance.


def says(instructions: str, line: str) -> bool:
    """Each sentence of the line must be there, with the same sense: "never X" is not said by "always X"."""
    stated = _statements(instructions)
    return all(
        any(
            negative == is_negative(sentence)
            and len(words & about) >= _SAID * len(about) > 0
            and len(words) <= _MOST_BESIDES * len(about)
            and all(word in words for word in about if word.isdigit())
            for words, negative in stated
        )
        for sentence in sentences(line)
        for about in [subject(sentence)]
    )


@lru_cache(maxsize=8)
def _statements(instructions: str) -> list[tuple[frozenset[str], bool]]:
    return [(subject(sentence), is_negative(sentence)) for sentence in sentences(instructions)]
