"""Which recent rounds a compaction keeps as they are."""

from bisect import bisect_left
from collections.abc import Iterator

from memd.core.conversation import Conversation
from memd.core.entries import Entry, Kind, Origin
from memd.core.errors import Declined

LEAST_TOKENS = 10_000
MOST_TOKENS = 40_000
LEAST_MESSAGES = 5


def usual_tail(conversation: Conversation, cap: int = MOST_TOKENS, floor: int | None = None) -> int:
    """The first entry of a tail that is long enough to work from, and within `cap`.

    It reaches on to the start of a span when that fits, so that the summary needs only staged work.
    `floor` is the first entry that the host holds, if more is known than its last compaction tells.
    """
    cut = len(conversation.entries)
    span_starts = {span.stop for span in conversation.sealed}
    enough: int | None = None
    messages = 0
    for start, tokens in _tails(conversation, cap, floor):
        if messages < LEAST_MESSAGES:
            messages += sum(map(_is_message, conversation.entries[start:cut]))
        cut = start
        if tokens >= LEAST_TOKENS and messages >= LEAST_MESSAGES:
            if start in span_starts:
                return start
            enough = enough or start
    return enough or cut


def longest_tail(conversation: Conversation, cap: int) -> int:
    """The first entry of the longest tail within `cap`."""
    return min((start for start, _ in _tails(conversation, cap)), default=len(conversation.entries))


def tail_from(conversation: Conversation, host_id: str) -> int:
    """The first entry of a tail that the host chose."""
    index = conversation.index_of(host_id)
    if index is None:
        raise Declined("The entry to keep from is not on the session's current branch.")
    if index < len(conversation.entries) and conversation.rounds.start_of(index) != index:
        # A host's reminders may open its tail; they cost nothing to cover twice.
        index = _past_injected(conversation, index)
    return index


def _is_message(entry: Entry) -> bool:
    return entry.kind is Kind.TEXT and entry.origin in (Origin.PERSON, Origin.ASSISTANT)


def _past_injected(conversation: Conversation, index: int) -> int:
    starts, entries = conversation.rounds.starts, conversation.entries
    following = bisect_left(starts, index)
    stop = starts[following] if following < len(starts) else len(entries)
    if any(entry.origin is not Origin.INJECTED for entry in entries[index:stop]):
        raise Declined("The entry to keep from is inside a round; a cut there would strand a tool result.")
    return stop


def _tails(conversation: Conversation, cap: int, floor: int | None = None) -> Iterator[tuple[int, int]]:
    """Each possible first entry with the tail's tokens, shortest first. The first round is never kept."""
    stop, tokens = len(conversation.entries), 0
    floor = conversation.rounds.floor if floor is None else floor
    for start in reversed(conversation.rounds.starts):
        if start < max(floor, 1) or cap <= 0:
            return
        tokens += conversation.meter.tokens(start, stop)
        if tokens > cap:
            return
        yield start, tokens
        stop = start
