"""MEMORY.md as a file: when it is due, how facts become its lines, and how a saved copy is read back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind, Origin
from memd.core.memory.facts import Fact, Section

Lines = dict[str, str]  # The lines of one revision, each under the key of its fact.
NOTE = "+"  # The key of a line that a person added is this and the line.

_TITLE = "Session memory"
_ADVICE = "Add, change or delete any line; memd keeps your edits."
_MARKER = re.compile(r"^ *<!-- memd revision (\w{1,32})(?:[^>]{0,100}-->|.*)", re.MULTILINE)
_REMARK = re.compile(r"^ *<!-- memd: (?:[^>]{0,1500}-->|.*)", re.MULTILINE)
_BULLET = re.compile(r"^[-*+](?: |$)")
_CONTINUATION = re.compile(r"\s{2,}(?![-*+] )\S")
_HEADINGS = frozenset(Section)
FIRST_TOKENS = 10_000
GROWTH_TOKENS = 5_000
CALLS = 3


class Row(NamedTuple):
    """One line of a saved copy."""

    text: str
    section: Section  # The heading above it.
    at_foot: bool = False  # It is under the last heading, where a line meant for no section is also added.


def render(facts: Sequence[Fact], revision: str, placed: Mapping[str, Section] = {}, remark: str = "") -> str:
    """`placed` gives notes their headings. A `remark` to the person stands in a comment of its own."""
    parts = [f"# {_TITLE}\n<!-- memd revision {revision}. {_ADVICE} -->\n"]
    if remark:
        parts[0] += f"<!-- memd: {remark} -->\n"
    for section, lines in _sections(facts, placed).items():
        if lines:
            parts.append(f"## {section}\n" + "".join(f"- {line}\n" for line in lines.values()))
    return "\n".join(parts)


def lines_of(facts: Iterable[Fact], placed: Mapping[str, Section]) -> Lines:
    """In the order of the file."""
    return {key: line for lines in _sections(facts, placed).values() for key, line in lines.items()}


def _sections(facts: Iterable[Fact], placed: Mapping[str, Section]) -> dict[Section, Lines]:
    sections: dict[Section, Lines] = {section: {} for section in Section}
    for fact in facts:
        if not (line := _one_line(fact.text)):
            continue
        if fact.section is Section.NOTES:
            sections[placed.get(line, Section.NOTES)][NOTE + line] = line
        else:
            sections[fact.section][fact.key] = line
    return sections


def revision_of(lines: Iterable[str]) -> str:
    """How the name of a revision with these lines begins."""
    return blake2b("\n".join(lines).encode(), digest_size=6).hexdigest()


def parse(text: str) -> tuple[str | None, list[Row]]:
    """The revision that a file names, and its lines without headings or bullets."""
    text = text.replace("\ufeff", "")
    marker = _MARKER.search(text)
    section = Section.NOTES
    items: list[tuple[Section, list[str]]] = [(section, [])]
    for row in without_comments(text).splitlines():
        line = _one_line(row)
        if not line or (heading := line.lstrip("# ")) == _TITLE:
            items.append((section, []))
        elif heading in _HEADINGS:
            items.append((section := Section(heading), []))
        elif _CONTINUATION.match(row):  # An editor or a formatter has wrapped the line above.
            items[-1][1].append(line)
        else:
            items.append((section, [_BULLET.sub("", line)]))
    foot = None if section is Section.RULES else section
    rows = (Row(" ".join(parts).strip(), above, above is foot) for above, parts in items)
    return marker[1] if marker else None, [row for row in rows if row.text]


def without_comments(text: str) -> str:
    """A file without memd's marker and remark."""
    return _REMARK.sub("", _MARKER.sub("", text))


def _one_line(text: str) -> str:
    return " ".join(text.replace("\ufeff", "").split())


class Mark(Struct, frozen=True):
    """Where the conversation stood at a write."""

    growth: int
    entries: int
    last_id: str

    @classmethod
    def of(cls, conversation: Conversation) -> "Mark":
        entries = conversation.entries
        return cls(conversation.meter.growth, len(entries), entries[-1].id if entries else "")


def memory_due(conversation: Conversation, last: Mark | None) -> bool:
    entries, growth = conversation.entries, conversation.meter.growth
    if last is None:
        return growth >= FIRST_TOKENS
    if last.entries and (len(entries) < last.entries or entries[last.entries - 1].id != last.last_id):
        return True  # A rewind took back what the file says.
    if growth - last.growth < GROWTH_TOKENS:
        return False
    calls = sum(entry.kind is Kind.CALL for entry in entries[last.entries :])
    return calls >= CALLS or _last_turn_made_no_call(conversation)


def _last_turn_made_no_call(conversation: Conversation) -> bool:
    entries = conversation.entries
    for index in reversed(range(len(entries))):
        if entries[index].origin is Origin.ASSISTANT:
            turn = entries[conversation.rounds.start_of(index) : index + 1]
            return all(entry.kind is not Kind.CALL for entry in turn)
    return False
