"""`decide`, run in the caller's process while the daemon is away. It stores nothing.

This is the one part of the client that loads the core, so it is imported only when it is needed.
"""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from memd.client.history import History, Json
from memd.core.compaction.options import CompactOptions, Trigger
from memd.core.compaction.thresholds import Thresholds
from memd.core.conversation.conversation import Conversation
from memd.core.errors import Declined
from memd.core.summary.inputs import SummaryInput
from memd.core.view.decide import Decider, decide
from memd.core.view.decisions import Decision, Pruning
from memd.core.view.request_edits import edits_for
from memd.core.view.shape import Shape
from memd.hosts import messages


class Fallback:
    """The decisions for one history, which may only grow."""

    def __init__(self, thresholds: Thresholds, overhead: int) -> None:
        self._thresholds = thresholds
        self._overhead = overhead
        self._conversation = Conversation()
        self._decisions: list[Decision] = []

    def edits(self, history: History, usages: Mapping[int, Json], trigger: Trigger) -> list[Json] | None:
        """None for as long as the request fits as it is. `usages` are by the last message they cover."""
        self._read(history, usages)
        shape = Shape(self._conversation, self._decisions, self._overhead)
        inputs, options = SummaryInput(self._conversation), CompactOptions(strategy="collapse")
        decider = Decider(inputs, shape, self._thresholds, Pruning(), options)
        with suppress(Declined):
            if decision := decide(decider, trigger):
                self._decisions, shape = [*self._decisions, decision], shape.after(decision)
        return msgspec.to_builtins(edits_for(shape)) if self._decisions else None

    def _read(self, history: History, usages: Mapping[int, Json]) -> None:
        held = self._conversation.branch.records
        for at in range(len(held), len(history.copies)):
            record = messages.read(history.format, history.copies[at], str(at), held[-1] if held else None)
            self._conversation.add(replace(record, usage=messages.context_tokens(usages.get(at, {}))))
