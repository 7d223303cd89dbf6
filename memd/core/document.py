"""MEMORY.md as text: how facts become lines, and how a saved file becomes edits.

The file names its revision. A saved file is compared with that revision, not with the newest, so
a buffer that was opened an hour ago deletes nothing that has been added since.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from itertools import groupby

from msgspec.structs import replace

from memd.core.facts import Change, Fact, Overlay, Section
from memd.core.secrets import mask

_TITLE = "# Session memory"
_ADVICE = "Add, change or delete any line; memd keeps your edits."
_REVISION = re.compile(r"<!-- memd revision (\w{1,32})\b[^>]{0,200}-->")
_BULLET = re.compile(r"^[-*+](?: |$)")
_HEADINGS = {_TITLE.lstrip("# "), *Section}
_SAME_LINE = 0.5  # The share of words that two lines have in common when one is a change to the other.


def render(facts: Sequence[Fact]) -> str:
    parts = [f"{_TITLE}\n<!-- memd revision {revision_of(map(line_of, facts))}. {_ADVICE} -->\n"]
    for section, members in groupby(facts, key=lambda fact: fact.section):
        parts.append(f"## {section}\n" + "".join(f"- {line_of(fact)}\n" for fact in members))
    return "\n".join(parts)


def line_of(fact: Fact) -> str:
    return " ".join(fact.text.split())


def revision_of(lines: Iterable[str]) -> str:
    return blake2b("\n".join(lines).encode(), digest_size=6).hexdigest()


def parse(text: str) -> tuple[str | None, list[str]]:
    """The revision that a file names, and its lines without headings or bullets."""
    marker = _REVISION.search(text)
    lines = (" ".join(line.split()) for line in _REVISION.sub("", text, count=1).splitlines())
    content = (_BULLET.sub("", line) for line in lines if line.lstrip("# ") not in _HEADINGS)
    return marker[1] if marker else None, [line for line in content if line]


def absorb(overlay: Overlay, lines: Sequence[str], base: Sequence[Fact], known: Collection[str] = ()) -> Overlay:
    """Add to `overlay` the edits that turned `base` into `lines`. Lines in `known` are memd's own."""
    shown = {line_of(fact): fact for fact in base}
    added = [mask(line) for line in dict.fromkeys(lines) if line not in shown and line not in known]
    notes, replaced, hidden = list(overlay.notes), dict(overlay.replaced), dict(overlay.hidden)
    kept = set(lines)
    for line, fact in shown.items():
        if line in kept:
            continue
        if line in notes:
            notes.remove(line)
        elif fact.section is not Section.NOTES:
            was = replaced.pop(fact.key).was if fact.key in replaced else fact.text
            if successor := _likeness_of(line, added):
                added.remove(successor)
                replaced[fact.key] = Change(was, successor)
                hidden.pop(fact.key, None)
            else:
                hidden[fact.key] = was
    for line in added:
        retyped = [key for key, text in hidden.items() if " ".join(text.split()) == line]
        for key in retyped:
            del hidden[key]
        if not retyped and line not in notes:
            notes.append(line)
    return replace(overlay, notes=tuple(notes), replaced=replaced, hidden=hidden)


def _likeness_of(line: str, candidates: Sequence[str]) -> str | None:
    words = set(line.split())

    def shared(candidate: str) -> float:
        others = set(candidate.split())
        return 1.0 if candidate.startswith(line) else len(words & others) / len(words | others)

    best = max(candidates, key=shared, default=None)
    return best if best is not None and shared(best) >= _SAME_LINE else None
