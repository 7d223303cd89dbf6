"""The planner, run in the caller's process while the daemon is away. It stores nothing.

This is the one part of the client that loads the core, so it is imported only when it is needed.
"""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from memd.client.history import History, Json
from memd.core.conversation import Conversation
from memd.core.errors import Declined
from memd.core.material import Material
from memd.core.pruning.decisions import Decision, Pruning, Trigger
from memd.core.pruning.edits import edits_for
from memd.core.pruning.planner import Planner
from memd.core.pruning.shape import Shape
from memd.core.thresholds import Thresholds
from memd.core.wishes import Wishes
from memd.hosts import messages


class Standby:
    """For one history, which may only grow."""

    def __init__(self, thresholds: Thresholds, overhead: int) -> None:
        self._thresholds = thresholds
        self._overhead = overhead
        self._conversation = Conversation()
        self._decisions: list[Decision] = []

    def edits(self, history: History, usages: Mapping[int, Json], trigger: Trigger) -> list[Json] | None:
        """None for as long as the request fits as it is. `usages` are by the last message they cover."""
        self._read(history, usages)
        shape = Shape(self._conversation, self._decisions, self._overhead)
        material, wishes = Material(self._conversation), Wishes(strategy="collapse")
        planner = Planner(material, shape, self._thresholds, Pruning(), wishes)
        with suppress(Declined):
            if (reason := planner.fold_due(trigger)) and (decision := planner.fold(reason)):
                self._decisions, shape = [*self._decisions, decision], shape.after(decision)
        return msgspec.to_builtins(edits_for(shape)) if self._decisions else None

    def _read(self, history: History, usages: Mapping[int, Json]) -> None:
        held = self._conversation.branch.records
        for at in range(len(held), len(history.copies)):
            record = messages.read(history.format, history.copies[at], str(at), held[-1] if held else None)
            self._conversation.add(replace(record, usage=messages.context_tokens(usages.get(at, {}))))
