"""MEMORY.md as text: how facts become lines, and how lines are read back from a saved file."""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import groupby

from memd.core.facts import Fact, Section

Lines = dict[str, str]  # The lines of one revision, each under the key of its fact.
NOTE = "+"  # The key of a line that a person added is this and the line.

_TITLE = "Session memory"
_ADVICE = "Add, change or delete any line; memd keeps your edits."
_MARKER = re.compile(r"^ *<!-- memd revision (\w{1,32})(?:[^>]{0,100}-->|.*)", re.MULTILINE)
_BULLET = re.compile(r"^[-*+](?: |$)")
_CONTINUATION = re.compile(r"\s{2,}(?![-*+] )\S")
_HEADINGS = {_TITLE, *Section}


def render(facts: Sequence[Fact], revision: str) -> str:
    parts = [f"# {_TITLE}\n<!-- memd revision {revision}. {_ADVICE} -->\n"]
    for section, members in groupby(facts, key=lambda fact: fact.section):
        parts.append(f"## {section}\n" + "".join(f"- {line}\n" for line in lines_of(members).values()))
    return "\n".join(parts)


def lines_of(facts: Iterable[Fact]) -> Lines:
    lines = ((fact, _one_line(fact.text)) for fact in facts)
    return {NOTE + line if fact.section is Section.NOTES else fact.key: line for fact, line in lines if line}


def revision_of(lines: Iterable[str]) -> str:
    """How the name of a revision with these lines begins."""
    return blake2b("\n".join(lines).encode(), digest_size=6).hexdigest()


def parse(text: str) -> tuple[str | None, list[str]]:
    """The revision that a file names, and its lines without headings or bullets."""
    text = text.replace("\ufeff", "")
    marker = _MARKER.search(text)
    items: list[list[str]] = [[]]
    for row in _MARKER.sub("", text).splitlines():
        line = _one_line(row)
        if not line or line.lstrip("# ") in _HEADINGS:
            items.append([])
        elif _CONTINUATION.match(row):  # An editor or a formatter has wrapped the line above.
            items[-1].append(line)
        else:
            items.append([_BULLET.sub("", line)])
    lines = (" ".join(item).strip() for item in items)
    return marker[1] if marker else None, [line for line in lines if line]


def _one_line(text: str) -> str:
    return " ".join(text.replace("\ufeff", "").split())
