"""Whether a project's instruction files, such as AGENTS.md, already say what a line says."""

from functools import lru_cache

from memd.core.extract.rules import subject
from memd.core.text.sentences import sentences
from memd.core.text.terms import is_negative

_SAID = 0.8  # The share of a sentence's words that another has when it says the same.
_MOST_BESIDES = 4  # Times as many words. A long sentence holds those of a short one by chance.

_Statement = tuple[frozenset[str], bool]  # The words of a sentence, and whether it is negative.


def says(instructions: str, line: str) -> bool:
    """Each sentence of the line must be there, with the same sense: "never X" is not said by "always X"."""
    return all(_is_stated(sentence, _statements(instructions)) for sentence in sentences(line))


def _is_stated(sentence: str, statements: list[_Statement]) -> bool:
    about, is_ban = subject(sentence), is_negative(sentence)
    numbers = set(filter(str.isdigit, about))
    return bool(about) and any(
        len(words & about) >= _SAID * len(about) and len(words) <= _MOST_BESIDES * len(about)
        for words, negative in statements
        if negative == is_ban and numbers <= words
    )


@lru_cache(maxsize=8)
def _statements(instructions: str) -> list[_Statement]:
    return [(subject(sentence), is_negative(sentence)) for sentence in sentences(instructions)]
