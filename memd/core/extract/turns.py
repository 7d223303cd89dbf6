"""The agent's turns: what was asked in each, and which message closed it.

The host's record decides, never the wording of a message. Where a host gives no stop reason, a
message ended its turn if the agent called nothing after it and then waited for the next prompt.
"""

from msgspec import Struct, field
from msgspec.structs import replace

from memd.core.conversation.entries import Entry, Kind, Origin, Stop


class Turn(Struct, frozen=True, gc=False):
    """All that happened until the agent stopped by itself. An interruption does not end a turn."""

    start: int  # The index of its first entry.
    asked: tuple[int, ...] = ()  # The person's words, plans and tasks. Empty if a report woke the agent.
    ended: bool = False
    closing: int | None = None  # The message that ended it.


class Turns(Struct):
    """Every turn so far, with the task and the goal that outlast them. Numbers are indexes of entries."""

    all: list[Turn] = field(default_factory=list)
    task: int | None = None  # What a subagent or teammate was first told to do.
    goal: int | None = None
    reply: int | None = None  # The agent's last message, while it may yet prove to have closed the turn.

    def add(self, entry: Entry, index: int) -> None:
        asks = entry.origin is Origin.PERSON or entry.kind in (Kind.PLAN, Kind.TASK)
        if self.reply is not None and (asks or entry.kind in (Kind.REPORT, Kind.GOAL)):
            self._end()
        # A subagent may inherit its parent's turn, but the request in it is not the subagent's.
        is_charged = entry.kind is Kind.TASK and self.task is None
        if (asks or entry.origin is Origin.ASSISTANT) and (is_charged or not self.all or self.all[-1].ended):
            self.all.append(Turn(index))
        if asks:
            self.all[-1] = replace(self.all[-1], asked=(*self.all[-1].asked, index))
        if is_charged:
            self.task = index
        elif entry.kind is Kind.GOAL:
            self.goal = index if entry.text else None
        if entry.stop is Stop.OVERRULED and self.all:
            self.all[-1] = replace(self.all[-1], ended=False, closing=None)
        if entry.stop not in (None, Stop.ENDED) or entry.kind in (Kind.CALL, Kind.RESULT):
            self.reply = None
        elif entry.origin is Origin.ASSISTANT and entry.kind is Kind.TEXT:
            self.reply = index
        if entry.stop is Stop.ENDED:
            self._end()

    def _end(self) -> None:
        if self.all and not self.all[-1].ended:
            self.all[-1] = replace(self.all[-1], ended=True, closing=self.reply)
        self.reply = None
