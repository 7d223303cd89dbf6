"""A session in memory: its conversation, kept in step with its source, the database and MEMORY.md."""

import time
from collections.abc import Sequence
from pathlib import Path

import anyio
from msgspec.structs import replace

from memd.core.cadence import Mark, memory_due
from memd.core.conversation import Conversation
from memd.core.entries import Kind, Record
from memd.core.errors import MemdError
from memd.core.facts import Insight, Overlay
from memd.core.marker import plan_in
from memd.core.material import Material
from memd.core.memory import memory_facts
from memd.core.pruning.decisions import Decision
from memd.core.thresholds import Thresholds, thresholds_for
from memd.core.tokens import Count
from memd.daemon.pacing import Pace
from memd.hosts.source import Source
from memd.store.commits import CommitLog
from memd.store.memory_file import MemoryFile
from memd.store.sessions import SessionState, SessionStore

# An editor may save in several writes; half a file would read as a mass deletion.
_SETTLE_SECONDS = 0.03
_MOST_WAITS = 5
_REMEMBERED_UPDATES = 200


def thresholds_of(state: SessionState) -> Thresholds:
    return thresholds_for(state.window, state.max_output, state.host_threshold, state.peak_tokens)


class Session:
    """Whoever changes a session, or awaits while reading it, holds its `lock`."""

    def __init__(
        self, state: SessionState, folder: Path, store: SessionStore, commits: CommitLog, count: Count
    ) -> None:
        self.state = state
        self.conversation = Conversation(count=count)
        self.memory = MemoryFile(folder)
        self.insights: dict[str, Insight] = {}
        self.decisions: list[Decision] | None = None  # Loaded by the first view.
        self.source: Source | None = None
        self.lock = anyio.Lock(fast_acquire=True)
        self.loaded = False
        self.touched = time.monotonic()
        self.unsettled = False  # Records have arrived since the last `settle`.
        self._store = store
        self._commits = commits

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def thresholds(self) -> Thresholds:
        return thresholds_of(self.state)

    @property
    def material(self) -> Material:
        return Material(self.conversation, self.state.project, self.insights, self.memory.overlay)

    async def load(self) -> None:
        pace = Pace()
        self.conversation = Conversation(count=self.conversation.count)
        for records in self._store.batches(self.id):
            for record in records:
                self.conversation.add(record)
            await pace.rest()
        self.loaded = self.unsettled = True

    def update(self, **fields: object) -> None:
        state = replace(self.state, **fields)
        if state != self.state:
            self._store.save(state)
            self.state = state

    def take(self, records: Sequence[Record], *, restart: bool = False, **fields: object) -> None:
        """Store records and the state that goes with them, and only then add them to the conversation."""
        state = replace(self.state, last_used=time.time(), behind=True, **fields)
        self._store.save(state, records, restart=restart)
        self.state, self.unsettled = state, True
        if restart:
            self.conversation = Conversation(count=self.conversation.count)
        for record in records:
            self.conversation.add(record)
        self.state.peak_tokens = self.conversation.meter.peak
        for entry in (entry for record in records for entry in record.entries):
            if entry.kind is Kind.SUMMARY and (plan := plan_in(entry.text)):
                self._commits.commit(self.id, plan)

    async def stage(self) -> None:
        await Pace().through(self.conversation.stage())

    async def settle(self) -> None:
        """Bring all that follows from the records up to date: spans, MEMORY.md and the figures."""
        await self.stage()
        if memory_due(self.conversation, self.state.memory_mark):
            await self.write_memory()
        used, staged = self.conversation.meter.used, len(self.conversation.sealed)
        self.update(context_tokens=used, spans_staged=staged, behind=False)
        self.unsettled = False

    async def read_edits(self) -> None:
        """Take in hand edits, and put back a file that was deleted."""
        deleted = self.state.memory_updates and not self.memory.path.exists()
        if await self._absorb_saves() or deleted:
            self._render_memory()

    async def write_memory(self) -> None:
        if await self._absorb_saves() is not None:
            self._render_memory()
            mark, updates = Mark.of(self.conversation), self.state.memory_updates + 1
            history = (*self.state.memory_history[-_REMEMBERED_UPDATES:], mark.entries)
            self.update(memory_updates=updates, memory_mark=mark, memory_history=history)

    async def refresh_memory(self) -> None:
        """Show new facts in a file that exists. Its next update stays due when it was."""
        if self.state.memory_updates and await self._absorb_saves() is not None:
            self._render_memory()

    async def keep_overlay(self, overlay: Overlay) -> None:
        self.memory.keep(overlay)
        await self.write_memory()

    async def _absorb_saves(self) -> bool | None:
        """Whether there were edits; None if the file cannot be read, and so must not be replaced."""
        for _ in range(_MOST_WAITS):
            ages = (time.time() - modified / 1e9 for _, _, modified in self.memory.unread().values())
            if all(abs(age) >= _SETTLE_SECONDS for age in ages):
                break
            await anyio.sleep(_SETTLE_SECONDS)
        try:
            edited = self.memory.read_edits()
        except MemdError as error:
            self.update(problem=str(error))
            return None
        if self.state.problem.startswith(str(self.memory.path.parent)):
            self.update(problem="")
        return edited

    def _render_memory(self) -> None:
        try:
            self.memory.write(memory_facts(self.material))
        except OSError as error:  # A compaction does not need the file.
            self.update(problem=f"{self.memory.path} cannot be written: {error.strerror}.")
        else:
            self.update(memory_written=time.time())
