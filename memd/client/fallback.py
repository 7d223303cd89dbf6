"""`decide`, run in the caller's process while the daemon is away. It stores nothing.

This is the one part of the client that loads the core, so it is imported only when it is needed.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from memd.client.history import History, Json
from memd.config import Config, load
from memd.core.compaction.options import CompactOptions, Trigger
from memd.core.compaction.thresholds import Thresholds
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import ROOT
from memd.core.errors import Declined, MemdError
from memd.core.summary.inputs import SummaryInput
from memd.core.view.decide import Decider, decide
from memd.core.view.decisions import Decision
from memd.core.view.pruning import Pruning
from memd.core.view.request_edits import edits_for
from memd.core.view.shape import Shape
from memd.hosts import messages


class Fallback:
    """The decisions for one history."""

    def __init__(self, thresholds: Thresholds, overhead: int, settings: Path | None, prune: Json) -> None:
        """Of the configuration in the file `settings`, it heeds what forbids a fold."""
        config = Config()
        with suppress(MemdError):  # This may be why the daemon is away. The agent must go on.
            config = load(settings) if settings else config
        self._observing = config.compact.observe_only
        self._policy = Pruning(trigger=prune.get("trigger", config.prune.trigger))
        self._thresholds = thresholds
        self._overhead = overhead
        self._conversation = Conversation()
        self._read_to = 0
        self._decisions: list[Decision] = []

    def rewind(self, length: int) -> None:
        self._read_to = min(self._read_to, length)

    def edits(self, history: History, usages: Mapping[int, Json], trigger: Trigger) -> list[Json] | None:
        """None for as long as the request stays as it is. `usages` are by the last message they cover."""
        if self._observing:
            return None
        self._read(history, usages)
        conversation = self._conversation
        self._decisions = [decision for decision in self._decisions if decision.stands_in(conversation)]
        shape = Shape(conversation, self._decisions, self._overhead)
        inputs, options = SummaryInput(conversation), CompactOptions(strategy="collapse")
        with suppress(Declined):
            if decision := decide(Decider(inputs, shape, self._thresholds, self._policy, options), trigger):
                shape = shape.after(decision.outlasting_its_call(conversation))
        self._decisions = list(shape.decisions)
        return msgspec.to_builtins(edits_for(shape)) if self._decisions else None

    def _read(self, history: History, usages: Mapping[int, Json]) -> None:
        for at in range(self._read_to, len(history.copies)):
            previous = self._conversation.branch.records[at - 1] if at else None
            record = messages.read(history.format, history.copies[at], str(at), previous)
            usage = messages.context_tokens(usages.get(at, {}))
            self._conversation.add(replace(record, parent=previous.id if previous else ROOT, usage=usage))
        self._read_to = len(history.copies)
