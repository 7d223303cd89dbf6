"""A span's summary, made by code: the agent's own messages, and the edits that followed them.

The person's messages are not in it. They come from the ledger, whoever summarises the span. Thinking is
never in it: that is where an agent tries out what it later abandons.
"""

import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind, Origin, Stop, Tool
from memd.core.extract.calls import Calls
from memd.core.extract.quotes import said_key
from memd.core.memory.facts import Line, key_of
from memd.core.text.abridging import abridge, blocks
from memd.core.text.clipping import listed, short_paths
from memd.core.text.escaping import indented, one_line
from memd.core.text.sentences import sentence_bounds

_LENGTH_BYTES = (6_000, 1_300, 450)
_LEAST_FINDING = 50  # Bytes. Less than this, mid-turn, is an acknowledgement or narration.
_LONGEST_REPORT = 3_000  # Characters. A longer one is no use in part, and the agent says what it found there.
_HALF_LOST = 1_500  # The bytes of messages in a span whose risk is one half.
_EDIT_BYTES = 60  # What an edit or a failure counts for, beside messages.
_ANNOUNCES = re.compile(
    r"(?:\w+[,!]? ){0,2}(?:i need to|i'm \w+ing|now)\b|.*\b(?:let me|let's|i'll|i will|i'm going to)\b"
    r"|让我|我来|我先|现在|接下来",
    re.IGNORECASE,
)


class Voice(StrEnum):
    """What sort of text an excerpt is."""

    CLOSING = "closing"  # The agent wrote it and then stopped.
    FINDING = "finding"  # The agent reported something between calls.
    EDITS = "edits"  # The agent changed files, perhaps after saying why.
    REPORT = "report"  # A subagent's answer.
    DOCUMENT = "document"  # A file or ticket that the person pointed to.


class Excerpt(NamedTuple):
    """One message at three lengths, longest first. They are often one and the same."""

    voice: Voice
    at: int
    lengths: tuple[Line, ...]  # Empty for edits about which nothing was said.
    paths: tuple[str, ...] = ()  # The files that were edited before the next message, or a document's file.


class Digest(NamedTuple):
    """What code can say of a span."""

    risk: float  # From 0, when all can be had again by reading files, to 1.
    excerpts: tuple[Excerpt, ...]
    keys: frozenset[str]  # The facts that come from this span.
    routine: str  # What happened, for a span in which nothing is worth a line.


def digest(entries: Sequence[Entry], start: int = 0) -> Digest:
    """`start` is the index of the first entry."""
    excerpts = tuple(_excerpts(entries, start))
    return Digest(_risk(entries, excerpts), excerpts, frozenset(_keys(entries)), _routine(entries))


def excerpt(
    voice: Voice, at: int, label: str, text: str, paths: tuple[str, ...] = (), key: str = ""
) -> Excerpt:
    key = key or key_of("finding", text)
    return Excerpt(voice, at, tuple(Line(at, one, key) for one in _lengths(label, text)), paths)


@lru_cache(maxsize=256)  # The newest span is digested again after each round.
def _lengths(label: str, text: str) -> tuple[str, ...]:
    parts = blocks(short_paths(text))
    return tuple(indented(f"{label}: {abridge(parts, size)}") for size in _LENGTH_BYTES)


def _excerpts(entries: Sequence[Entry], start: int) -> Iterator[Excerpt]:
    calls = Calls()
    said: int | None = None  # The place of the message that the present calls follow.
    edited: dict[str, int] = {}
    for at, entry in enumerate(entries):
        speaks = entry.origin is Origin.ASSISTANT and entry.kind is Kind.TEXT and bool(entry.text.strip())
        speaks = speaks and (entry.size >= _LEAST_FINDING or not _goes_on(entries, at))
        if speaks or entry.origin is Origin.PERSON:
            yield from _step(entries, start, said, edited)
            said, edited = at if speaks else None, {}
        elif entry.kind is Kind.CALL:
            calls.add(entry)
        elif entry.kind is Kind.REPORT and entry.agent:
            yield from _report(start + at, "", entry)
        elif entry.kind is Kind.RESULT and (call := calls.ended_by(entry)) and not entry.failed:
            if call.tool in (Tool.EDIT, Tool.WRITE):
                edited |= dict.fromkeys(call.paths, at)
            elif call.tool is Tool.AGENT:
                yield from _report(start + at, call.subject, entry)
    yield from _step(entries, start, said, edited)


def _step(
    entries: Sequence[Entry], start: int, said: int | None, edited: dict[str, int]
) -> Iterator[Excerpt]:
    """Words that announce a call are kept only with the edits that came of them."""
    paths = tuple(edited)
    if said is not None:
        text, at = entries[said].text, start + said
        if not _goes_on(entries, said):
            if not any(_approves(later, text) for later in entries[said + 1 : said + 4]):
                yield excerpt(Voice.CLOSING, at, "Agent", text)
        else:
            found = without_announcement(text)
            voice = Voice.FINDING if len(found.encode()) >= _LEAST_FINDING else Voice.EDITS
            if paths or voice is Voice.FINDING:
                yield excerpt(
                    voice, at, "Agent, mid-turn", text if paths else found, paths, key_of("finding", text)
                )
            return
    if paths:
        yield Excerpt(Voice.EDITS, start + max(edited.values()), (), paths)


def _approves(entry: Entry, message: str) -> bool:
    """A message that proposes a plan is told once, as the plan."""
    return entry.kind is Kind.PLAN and entry.text.strip() in message


def _goes_on(entries: Sequence[Entry], at: int) -> bool:
    if entries[at].stop is not None:
        return entries[at].stop is not Stop.ENDED
    following = (one for one in entries[at + 1 : at + 9] if one.kind is not Kind.THINKING)
    return next((one.kind is Kind.CALL for one in following), False)


@lru_cache(maxsize=256)
def without_announcement(text: str) -> str:
    """A message without its last sentences, if they only say what the agent will do next."""
    for start, end in reversed(list(sentence_bounds(text))):
        sentence = text[start:end].replace("’", "'")
        if not (sentence.endswith((":", "：", "**")) or _ANNOUNCES.match(sentence)):
            return text[:end]
    return ""


def _report(at: int, task: str, entry: Entry) -> Iterator[Excerpt]:
    text = entry.text.partition("<result>")[2].rpartition("</result>")[0] or entry.text
    if (
        0 < len(text.strip()) <= _LONGEST_REPORT
        and not text.lstrip().startswith(("{", "<"))
        and not _starts_work(entry)
    ):
        label = f"Subagent ({one_line(task, 70)})" if task else "Subagent"
        yield excerpt(Voice.REPORT, at, label, text, key=key_of("finding", entry.text))


def _starts_work(entry: Entry) -> bool:
    """The result of starting a subagent in the background is a receipt, not its answer."""
    return entry.kind is Kind.RESULT and bool(entry.agent or any(job.kind for job in entry.jobs))


def _keys(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        yield from (f"file:{path}" for path in entry.paths)
        yield from (f"todo:{todo.title}" for todo in entry.todos)
        if entry.origin is Origin.PERSON or entry.kind is Kind.PLAN:
            yield said_key(entry)
        elif entry.kind in (Kind.TEXT, Kind.THINKING, Kind.REPORT) or entry.kind is Kind.RESULT:
            yield key_of("finding", entry.text)


def _risk(entries: Sequence[Entry], excerpts: tuple[Excerpt, ...]) -> float:
    """What the person and the agent said cannot be had again. What was only read can."""
    said = sum(len(one.lengths[1].text) for one in excerpts if one.lengths)
    for entry in entries:
        if entry.origin is Origin.PERSON or entry.kind is Kind.PLAN:
            said += min(_HALF_LOST // 4 + entry.size, _HALF_LOST)
        elif entry.failed or entry.tool in (Tool.EDIT, Tool.WRITE):
            said += _EDIT_BYTES
    return round(1 - math.pow(0.5, said / _HALF_LOST), 2)


def _routine(entries: Sequence[Entry]) -> str:
    read = list(dict.fromkeys(posixpath.basename(path) for entry in entries for path in entry.paths))
    if read:
        return one_line(f"Read {listed(read, 4)}", _LENGTH_BYTES[-1])
    calls = sum(entry.kind is Kind.CALL for entry in entries)
    return f"Routine tool calls: {calls}" if calls else "Nothing was done or concluded"
