"""Messages that a client sends, in place of a transcript.

The cursor is the number of messages held, and a message's id is its position. Messages that match
what is held change nothing, so a retry is harmless; the first that differs rewinds the session.
"""

import time
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import ROOT, Origin, Record
from memd.core.errors import Conflict
from memd.daemon.background import LONG_BYTES, Pace, step
from memd.daemon.sessions.session import Session
from memd.hosts import messages


class Push(Struct, frozen=True):
    """The body of `POST /v1/sessions/ID/messages`."""

    format: Literal["anthropic", "openai"]
    messages: list[dict[str, Any]]
    after: Annotated[int, Meta(ge=0)] | None = None
    usage: dict[str, Any] | None = None  # Of the last response among the messages.


async def push(session: Session, body: Push) -> None:
    if session.state.transcript:
        raise Conflict("This session follows a transcript, so messages cannot be pushed to it.")
    held = session.conversation.branch.records
    after = body.after if body.after is not None else 0 if body.messages else len(held)
    if after > len(held):
        raise Conflict(f"memd holds only {len(held)} messages of this session; push again from there.")
    records = await _read(body, after, held[after - 1] if after else None)
    known = 0
    while (
        known < min(len(records), len(held) - after) and records[known].entries == held[after + known].entries
    ):
        known += 1
    if body.after is None and held and records and not known:
        raise Conflict(f"This session has {len(held)} messages; give `after` to add to them or replace them.")
    if records:
        new, length = records[known:], after + len(records) if known < len(records) else len(held)
    else:  # With nothing to add, the cursor alone says where the history ends.
        new, length = held[after - 1 : after] if after < len(held) else [], after
    if body.usage:
        new = _with_usage(new or held[length - 1 : length], messages.context_tokens(body.usage))
    if held and not length:
        empty = Conversation(count=session.conversation.count)
        await session.replace_records([], empty, messages=0, last_written=time.time())
    elif new or length < len(held):
        await session.add_records(new, messages=length, last_written=time.time())


async def _read(body: Push, first: int, previous: Record | None) -> list[Record]:
    records, pace = [], Pace()
    for position, message in enumerate(body.messages, first):
        read = partial(messages.read, body.format, message, str(position), previous)
        record = await step(read, is_long=len(str(message)) > LONG_BYTES)
        previous = replace(record, parent=previous.id if previous else ROOT)
        records.append(previous)
        await pace.rest()
    return records


def _with_usage(records: list[Record], usage: int) -> list[Record]:
    responses = [r for r in records if any(entry.origin is Origin.ASSISTANT for entry in r.entries)]
    counted = (responses or records)[-1:]
    return [replace(record, usage=usage) if record in counted else record for record in records]
