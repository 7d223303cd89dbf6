"""A person's edits of MEMORY.md, applied to whatever is written next."""

import posixpath
import re
from collections.abc import Iterable

from memd.core.conversation.entries import Origin
from memd.core.conversation.spans import Span
from memd.core.extract.quotes import uncited
from memd.core.memory.facts import Insight, Line, Overlay
from memd.core.text.clipping import short_paths
from memd.core.text.escaping import inert

_CUT = "[…]"
_PIECES = re.compile(r": |(?<=[.!?]) |[。！？…]| \[s\d+\]")
_TELLING_BYTES = 30  # A shorter sentence could recur by chance.


class Withdrawals:
    """A fact that was deleted or changed is withdrawn: its line goes, and so does any that repeats it."""

    def __init__(self, overlay: Overlay) -> None:
        self.withdrawn = overlay.hidden.keys() | overlay.replaced.keys()
        self._rules = _pattern(_subject(key) for key in self.withdrawn if key.startswith("rule:"))
        was = overlay.hidden | {key: change.was for key, change in overlay.replaced.items()}
        repeated = (sentence for key, text in was.items() for sentence in _sentences(key, text))
        self._repeats = _pattern([*map(_subject, self.withdrawn), *repeated])

    def lines(self, lines: Iterable[Line]) -> tuple[Line, ...]:
        if not self.withdrawn:
            return tuple(lines)
        return tuple(filter(None, map(self._line, lines)))

    def touch(self, span: Span, insight: Insight) -> bool:
        """Whether a model's summary of a span could bring a withdrawn fact back."""
        if not self.withdrawn:
            return False
        keys = span.digest.keys | {fact.key for fact in insight.facts}
        if not self.withdrawn.isdisjoint(keys):
            return True
        said = (entry.text for entry in span.entries if entry.origin is Origin.PERSON)
        if self._rules and any(map(self._rules.search, said)):
            return True
        return bool(self._repeats and any(map(self._repeats.search, insight.summaries)))

    def repeats_withdrawn(self, text: str) -> bool:
        return bool(self._repeats and self._repeats.search(text))

    def _line(self, line: Line) -> Line | None:
        if line.key in self.withdrawn:
            return None
        if line.key.startswith("said:"):
            if line.cites and (line.cites in self.withdrawn or self.repeats_withdrawn(line.text)):
                line = uncited(line)
            return line._replace(text=self._rules.sub(_CUT, line.text)) if self._rules else line
        # Each of these has a line of its own in the file, which the person chose to leave.
        if line.key.startswith(("file:", "rule:", "todo:")):
            return line
        return None if self._repeats and self._repeats.search(line.text) else line


def _subject(key: str) -> str:
    """A pattern for what a fact is about, for the kinds whose keys spell it out."""
    kind, _, subject = key.partition(":")
    if kind == "file":
        return rf"(?<![\w.-]){re.escape(posixpath.basename(subject) or subject)}(?![\w-])"
    if kind == "command":
        return re.escape(f"`{short_paths(subject)}`")
    return _words(subject) if kind in ("rule", "todo") else ""


def _sentences(key: str, text: str) -> list[str]:
    """Patterns for the sentences of a deleted line, without its label."""
    if not key.startswith(("said:", "finding:", "model:")):
        return []
    said = text if key.startswith("model:") else text.partition(": ")[2]
    return [_words(piece) for piece in _PIECES.split(said) if len(piece.encode()) >= _TELLING_BYTES]


def _words(text: str) -> str:
    return r"\s+".join(map(re.escape, inert(text).split()))


def _pattern(patterns: Iterable[str]) -> re.Pattern[str] | None:
    longest_first = sorted(set(filter(None, patterns)), key=lambda pattern: (-len(pattern), pattern))
    return re.compile("|".join(longest_first)) if longest_first else None
