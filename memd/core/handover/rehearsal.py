"""The hand-overs that a finished session would have been given, and whether each compaction had one ready.

The session is played as it really ran, with the usage that its provider reported and its host's own
compactions. Every answer is taken to be sound, of the usual size, and `WRITING_SECONDS` in coming.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind, Origin, Record
from memd.core.handover.timing import Due, Timing, Tries, price, session_cost

WRITING_SECONDS = 60


class Asked(NamedTuple):
    """One side request."""

    at: int  # How many entries there were.
    seen: int
    used: int
    due: Due
    ready: float  # The time at which its answer came.


class Priced(Struct, frozen=True):
    """What a session's side requests would have cost, in uncached input tokens."""

    requests: int
    needed: int  # Those of them that a threshold called for.
    cost: int
    session_cost: int  # Of the agent's own input, were none of it ever to miss the cache.


def priced(asked: list[Asked], original: Conversation) -> Priced:
    needed = sum(one.due is not Due.AT_REST for one in asked)
    return Priced(len(asked), needed, sum(price(one.used) for one in asked), session_cost(original))


def rehearse(original: Conversation, threshold_at: Callable[[int], int]) -> list[Asked]:
    """`threshold_at` gives the host's threshold while there are so many entries."""
    closings = {turn.closing for turn in original.ledger.turns.all}
    played, tries = Conversation(count=original.count), Tries()
    asked: list[Asked] = []
    for record in unbranched(original):
        start = len(played.entries)
        played.add(record)
        end, last = len(played.entries), asked[-1] if asked else None
        turn_ended = not closings.isdisjoint(range(start, end))
        if not (turn_ended or any(entry.kind is Kind.CALL for entry in record.entries)):
            continue
        now = record.entries[-1].time
        if last and 0 < now < last.ready:
            continue
        timing = Timing(played, played.meter.used, threshold_at(end), last.seen if last else 0, tries)
        if due := timing.due(turn_ended=turn_ended):
            asked.append(Asked(end, timing.seen, timing.used, due, now and now + WRITING_SECONDS))
            tries = tries.after_success(price(timing.used))
    return asked


def ready_at(asked: list[Asked], original: Conversation, index: int) -> list[Asked]:
    """Those whose answers had come when the host began a compaction in place of entry `index`.

    A host dates its summary when it has finished writing it, so the entry before gives the time.
    """
    entries = original.entries
    before = (entries[at] for at in reversed(range(index)) if entries[at].origin is not Origin.INJECTED)
    began = next((entry.time for entry in before), 0.0)
    return [one for one in asked if one.at <= index and one.ready <= began]


def unbranched(conversation: Conversation) -> Iterator[Record]:
    """The records of the active branch, as if there had never been another."""
    for record in conversation.branch.records:
        yield replace(record, parent=None, loose=False, identity="")
