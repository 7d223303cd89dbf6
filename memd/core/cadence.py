"""When MEMORY.md is due to be written."""

from msgspec import Struct

from memd.core.conversation import Conversation
from memd.core.entries import Kind, Origin

FIRST_TOKENS = 10_000
GROWTH_TOKENS = 5_000
CALLS = 3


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
