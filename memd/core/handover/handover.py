"""A hand-over: a model's account of a session up to one round, after its answer passed the checks.

It is stored as declared, so a field may be added, with a default, but never renamed.
"""

from collections.abc import Iterable
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct

from memd.core.conversation.conversation import Conversation


class Heading(StrEnum):
    """The headings that a model is asked to answer under."""

    GOAL = "Goal"
    DECISIONS = "Decisions"
    FINDINGS = "Findings"
    STATE = "State"
    REMAINING = "Remaining"
    HISTORY = "History"
    RULES = "Rules"
    LASTING = "Lasting"


class Topic(Struct, frozen=True):
    """One part of the account of the present."""

    title: str  # A `Heading`, a heading of the model's own, or empty if it gave none.
    points: tuple[str, ...]


class Chapter(Struct, frozen=True):
    """What came of one of the person's messages, or of several in a row."""

    start: int  # The entry that it follows: the last of those messages.
    stop: int
    text: str


class Quoted(Struct, frozen=True):
    """A sentence of the person's that the model pointed at. Code cut it from the message."""

    at: int
    text: str
    ends: str = ""  # The earlier rule that it withdraws.


class Handover(Struct, frozen=True, omit_defaults=True):
    """A newer hand-over replaces the `topics` of an older one. All else is written once, and adds up."""

    seen: int  # How many entries the model is sure to have read.
    checksum: int  # Of those entries.
    topics: tuple[Topic, ...]
    since: int = 0  # The first entry that `history` tells of.
    history: tuple[Chapter, ...] = ()
    rules: tuple[Quoted, ...] = ()
    lasting: tuple[str, ...] = ()  # Facts about the project that will outlast the session.
    time: float = 0.0

    @property
    def narrated(self) -> range:
        """The entries that its history tells of."""
        return range(self.since, self.history[-1].stop if self.history else self.since)


def stands(seen: int, checksum: int, conversation: Conversation) -> bool:
    """False once a rewind has taken back any of the entries that a hand-over saw."""
    checksums = conversation.rounds.checksums
    return seen < len(checksums) and checksums[seen] == checksum


def standing(handovers: Iterable[Handover], conversation: Conversation) -> list[Handover]:
    """Those that belong to the conversation's branch, oldest first."""
    kept = (one for one in handovers if stands(one.seen, one.checksum, conversation))
    return sorted(kept, key=attrgetter("seen"))


def history_of(handovers: Iterable[Handover]) -> list[Chapter]:
    """Every chapter, oldest first. A stretch that was told twice, on two branches, counts as first told."""
    chapters: list[Chapter] = []
    for handover in handovers:
        told = chapters[-1].stop if chapters else 0
        chapters += [chapter for chapter in handover.history if chapter.start >= told]
    return chapters
