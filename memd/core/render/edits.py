"""A person's edits of MEMORY.md, applied to whatever is written next."""

import posixpath
import re
from collections.abc import Iterable

from memd.core.extract.lines import Line, inert, short_paths
from memd.core.facts import Insight, Overlay
from memd.core.spans import Span

_CUT = "[…]"


class Edits:
    """A fact that was deleted or changed is withdrawn: its line goes, and so does any that repeats it."""

    def __init__(self, overlay: Overlay) -> None:
        self.withdrawn = overlay.hidden.keys() | overlay.replaced.keys()
        self._rules = _pattern(key for key in self.withdrawn if key.startswith("rule:"))
        self._repeats = _pattern(self.withdrawn)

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
        said = (entry.text for entry in span.entries if entry.origin == "person")
        if self._rules and any(map(self._rules.search, said)):
            return True
        return bool(self._repeats and any(map(self._repeats.search, insight.summaries)))

    def repeats_withdrawn(self, text: str) -> bool:
        return bool(self._repeats and self._repeats.search(text))

    def _line(self, line: Line) -> Line | None:
        if line.key in self.withdrawn:
            return None
        if line.key.startswith("said:"):
            return line._replace(text=self._rules.sub(_CUT, line.text)) if self._rules else line
        # Each of these has a line of its own in the file, which the person chose to leave.
        if line.key.startswith(("file:", "rule:", "todo:")):
            return line
        return None if self._repeats and self._repeats.search(line.text) else line


def _pattern(keys: Iterable[str]) -> re.Pattern[str] | None:
    """Matches what these facts are about, for the kinds whose keys spell it out."""
    subjects = set()
    for key in keys:
        kind, _, subject = key.partition(":")
        if kind == "file":
            subjects.add(rf"(?<![\w.-]){re.escape(posixpath.basename(subject) or subject)}(?![\w-])")
        elif kind == "command":
            subjects.add(re.escape(f"`{short_paths(subject)}`"))
        elif kind in ("rule", "todo") and subject.strip():
            subjects.add(r"\s+".join(map(re.escape, inert(subject).split())))
    return re.compile("|".join(sorted(subjects, key=lambda s: (-len(s), s)))) if subjects else None
