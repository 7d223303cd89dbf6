"""A person's deletions and changes in MEMORY.md, applied to whatever is written next.

A fact is known by its key, so a line that merely shares words with a deleted one stays. Words count in only
two places: a whole sentence that is quoted a second time, and a model's prose, which has no keys.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from memd.core.conversation.entries import Origin
from memd.core.conversation.spans import Span
from memd.core.extract.quotes import uncited
from memd.core.memory.facts import Insight, Line, Overlay
from memd.core.text.escaping import inert
from memd.core.text.sentences import BULLET, sentences
from memd.core.text.terms import words

_CUT = "[…]"
_LABELLED = ("said", "finding")  # The kinds of key whose lines say who spoke, before a colon.
_BY_A_MODEL = ("model", "handover", "history")
_LISTED = ("file", "command")
_MARKS = re.compile(r": |\[?…\]?| \[s\d+(?:-s\d+)?\]")  # What memd puts between sentences.
_TELLING_BYTES = 30  # A shorter sentence could recur by chance.
_FEWEST_TERMS = 3
_RESTATED = 0.75  # The share of a sentence's terms that another has when it says the same.


class _Claim(NamedTuple):
    """A withdrawn sentence, as a model might put it again."""

    terms: frozenset[str]
    needed: frozenset[str]  # Of a changed line, the terms that the person took out.

    def is_in(self, terms: frozenset[str]) -> bool:
        return self.needed <= terms and len(self.terms & terms) >= _RESTATED * len(self.terms)


class Withdrawals:
    """The facts that were deleted or changed by hand, and what is left of other text without them."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._was = overlay.originals
        self.withdrawn = self._was.keys()
        self._rules = _any_of(_subject(key) for key in self._was if _kind(key) == "rule")
        self._quoted = _any_of(
            sentence
            for key, sentence in self._sentences()
            if _kind(key) not in ("rule", "todo") and len(sentence.encode()) >= _TELLING_BYTES
        )

    @property
    def deleted(self) -> tuple[str, ...]:
        """The withdrawn lines, as memd had written them."""
        return tuple(self._was.values())

    def lines(self, lines: Iterable[Line]) -> tuple[Line, ...]:
        if not self.withdrawn:
            return tuple(lines)
        return tuple(filter(None, map(self._line, lines)))

    def touch(self, span: Span, insight: Insight) -> bool:
        """Whether a model's summary of a span could bring a withdrawn fact back."""
        if not self.withdrawn:
            return False
        summaries = " ".join(insight.summaries)
        keys = span.digest.keys | {fact.key for fact in insight.facts}
        for key in self.withdrawn:
            if _names(summaries, key) if _kind(key) in _LISTED else key in keys:
                return True
        said = (entry.text for entry in span.entries if entry.origin is Origin.PERSON)
        return bool(self._rules and any(map(self._rules.search, said)))

    def without_withdrawn(self, text: str) -> str:
        """A model's text without the sentences that restate a withdrawn line. A row left empty goes too."""
        if not self.withdrawn:
            return text
        rows = []
        for row in text.splitlines():
            bullet = BULLET.match(row)
            start = bullet.end() if bullet else 0
            said = sentences(row[start:])
            kept = [sentence for sentence in said if not self.repeats_withdrawn(sentence)]
            if kept == said:
                rows.append(row)
            elif kept:
                rows.append(row[:start] + " ".join(kept))
        return "\n".join(rows)

    def repeats_withdrawn(self, text: str) -> bool:
        """Whether a model's sentence says what a withdrawn line said, in nearly its words."""
        if any(pattern and pattern.search(text) for pattern in (self._rules, self._quoted)):
            return True
        terms = _terms(text)
        return _item(text) in self._items or any(claim.is_in(terms) for claim in self._claims)

    def sparing(self, saved: Mapping[str, str]) -> Overlay:
        """The overlay, noting which of a saved copy's lines the person left although they repeat another."""
        left = {key for key, line in saved.items() if self._quoted and self._quoted.search(line)}
        return replace(self._overlay, left=self._overlay.left | left)

    def _line(self, line: Line) -> Line | None:
        if line.key in self.withdrawn:
            return None
        if line.lists:
            return self._without_items(line)
        if _kind(line.key) == "said":
            if line.cites and (line.cites in self.withdrawn or self._quotes_again(line)):
                line = uncited(line)
            return line._replace(text=self._rules.sub(_CUT, line.text)) if self._rules else line
        if self._quoted and _kind(line.key) in ("", "finding", *_BY_A_MODEL) and self._quotes_again(line):
            text = self._quoted.sub(_CUT, line.text)
            return line._replace(text=text) if any(map(_terms, _said(line.key, text))) else None
        return line

    def _quotes_again(self, line: Line) -> bool:
        return bool(self._quoted and line.key not in self._overlay.left and self._quoted.search(line.text))

    def _without_items(self, line: Line) -> Line | None:
        gone = [item for key, item in line.lists if key in self.withdrawn]
        text = line.text
        for item in map(re.escape, gone):
            text = re.sub(rf"(?<= ){item}, |, {item}(?= |$)", "", text, count=1)
        return line._replace(text=text) if len(gone) < len(line.lists) else None

    def _sentences(self) -> Iterator[tuple[str, str]]:
        """Each withdrawn sentence, with its key. One that a changed line still has is not withdrawn."""
        for key, was in self._was.items():
            yield from ((key, it) for it in _said(key, was) if it not in self._now(key))

    def _now(self, key: str) -> str:
        change = self._overlay.replaced.get(key)
        return change.now if change else ""

    @cached_property
    def _claims(self) -> list[_Claim]:
        claims = []
        for key, sentence in self._sentences():
            terms, now = _terms(sentence), _terms(self._now(key))
            if len(terms) >= _FEWEST_TERMS and terms - now:
                claims.append(_Claim(terms, terms - now if terms & now else frozenset()))
        return claims

    @cached_property
    def _items(self) -> set[str]:
        """The withdrawn files and commands, as a list would name them."""
        listed = [(_subject(key), _item(was)) for key, was in self._was.items() if _kind(key) in _LISTED]
        return {name for subject, shown in listed for name in (subject, shown) if subject.endswith(name)} - {
            ""
        }


def _kind(key: str) -> str:
    return key.partition(":")[0]


def _subject(key: str) -> str:
    return key.partition(":")[2]


def _said(key: str, line: str) -> list[str]:
    """The sentences of a line, without its label. A file or a command has none."""
    if _kind(key) in ("rule", "todo"):
        return [_subject(key)]
    if _kind(key) not in ("", *_LABELLED, *_BY_A_MODEL):
        return []
    said = line if _kind(key) in _BY_A_MODEL else line.partition(": ")[2]
    return [sentence for piece in _MARKS.split(said) for sentence in sentences(piece)]


def _item(text: str) -> str:
    """What an item of a list is about: its start, up to any remark."""
    return re.split(r": | \(| [-—] ", text.strip(" -*"), maxsplit=1)[0].strip("`*")


def _names(text: str, key: str) -> bool:
    name = posixpath.basename(_subject(key)) if _kind(key) == "file" else _subject(key)
    return bool((pattern := _any_of([name])) and pattern.search(text))


def _terms(text: str) -> frozenset[str]:
    return frozenset(word for word in words(text.casefold()) if len(word.encode()) > 2 or word.isdigit())


def _any_of(texts: Iterable[str]) -> re.Pattern[str] | None:
    """A pattern for any of these texts as whole words, however they are spaced."""
    spelt = {r"\s+".join(map(re.escape, inert(text).split())) for text in texts} - {""}
    longest_first = "|".join(sorted(spelt, key=lambda pattern: (-len(pattern), pattern)))
    return re.compile(rf"(?<![A-Za-z0-9])(?:{longest_first})(?![A-Za-z0-9])") if spelt else None
