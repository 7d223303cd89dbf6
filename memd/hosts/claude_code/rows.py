"""The conversation as Claude Code holds it when it compacts, and which of its rows make memd's tail."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from memd.core.conversation import Conversation
from memd.core.entries import Kind
from memd.core.errors import Declined

_UNWRITTEN_CHARACTERS = 64_000


class Row(Struct, frozen=True):
    role: str
    handle: str = ""  # So far the row's id in the transcript, but documented as opaque.
    size: int = 0  # Characters of text, arguments and results.
    calls: tuple[str, ...] = ()
    results: tuple[str, ...] = ()

    @property
    def is_thinking(self) -> bool:
        return self.role == "assistant" and not self.size and not self.calls


def locate(rows: Sequence[Row], conversation: Conversation) -> list[int | None]:
    """Each row's place among the entries, or None for one that the transcript does not show."""
    by_tool_id = {(entry.kind, entry.call): at for at, entry in enumerate(conversation.entries) if entry.call}

    def place(row: Row) -> int | None:
        keys = [(Kind.CALL, id) for id in row.calls] + [(Kind.RESULT, id) for id in row.results]
        by_handle = conversation.index_of(row.handle)
        return by_tool_id.get(keys[0]) if by_handle is None and keys else by_handle

    return [place(row) for row in rows]


def unwritten(rows: Sequence[Row], conversation: Conversation) -> Sequence[Row]:
    """The rows after the last one that the transcript shows."""
    places = locate(rows, conversation)
    return rows[max((index + 1 for index, at in enumerate(places) if at is not None), default=0) :]


def is_current_enough(rows: Sequence[Row], conversation: Conversation) -> bool:
    """Claude Code writes every 100 ms or so. A last round that the tail would hold anyway can be missing."""
    missing, rounds = unwritten(rows, conversation), conversation.rounds
    has_work = any(entry.kind is Kind.RESULT for entry in conversation.entries[rounds.floor :])
    is_one_round = ("user", "assistant") not in pairwise(row.role for row in missing)
    is_small = sum(row.size for row in missing) < _UNWRITTEN_CHARACTERS
    return not missing or (has_work and is_one_round and is_small)


def tail_of(rows: Sequence[Row], conversation: Conversation, covered: int) -> list[int]:
    """The rows to keep: all after the last that the summary is known to cover, but for thinking.

    So a row that is not written yet, or not recognised, is kept. It is never taken as covered.
    """
    places = locate(rows, conversation)
    summarised = [index for index, at in enumerate(places) if at is not None and at < covered]
    if not summarised:
        raise Declined("The transcript does not match the conversation that Claude Code holds.")
    start = summarised[-1] + 1
    called_at = {id: index for index, row in enumerate(rows) for id in row.calls}
    index = len(rows)
    while index > start:  # A kept result takes its call with it, and whatever lies between them.
        index -= 1
        start = min([start, *(called_at.get(id, start) for id in rows[index].results)])
    return [index for index in range(start, len(rows)) if not rows[index].is_thinking]
