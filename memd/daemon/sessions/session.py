"""A session in memory: its conversation, kept in step with its source, the database and MEMORY.md."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from pathlib import Path

import anyio
from msgspec.structs import replace

from memd.core.briefing.recap import recap_of
from memd.core.compaction.own_loop import own_loop
from memd.core.compaction.thresholds import Thresholds, thresholds_for
from memd.core.compaction.working_size import within
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind, Origin, Record
from memd.core.conversation.spans import Span
from memd.core.errors import MemdError
from memd.core.handover.handover import Handover
from memd.core.handover.timing import Timing
from memd.core.memory.document import Mark
from memd.core.memory.facts import Insight
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.memory_layout import memory_facts
from memd.core.text.marker import compaction_id_in, handed_over_in
from memd.core.text.secrets import mask
from memd.core.text.tokens import Count
from memd.core.view.decisions import Decision
from memd.core.view.shape import Shape
from memd.daemon.background import LONG_BYTES, Pace, step
from memd.hosts.source import Source
from memd.store.archive import Archive, packed
from memd.store.files import write_whole
from memd.store.memory_file import MemoryFile
from memd.store.sessions import SessionState
from memd.store.tables import Tables

# An editor may save in several writes; half a file would read as a mass deletion.
_SETTLE_SECONDS = 0.03
_MOST_WAITS = 5
_REMEMBERED_UPDATES = 200
_USE_SECONDS = 60  # A use is stored no more often than this.
_SNAPSHOT_SPANS = 4
_SNAPSHOT_SHARE = 500
_FROM_RECORDS = "reader_version", "broken_lines", "peak_tokens", "own_summary"
_OLD_MEMORY = "MEMORY.old.md"
_LOST = "Its history was lost with the database, so its MEMORY.md stays as it is until the history returns."
TRIES = 3  # After so many useless answers about a span, its digest stands.


class Write(Enum):
    """When `sync_memory` writes MEMORY.md."""

    IF_EDITED = auto()
    IF_PRESENT = auto()  # To show new facts. The next update stays due when it was.
    UPDATE = auto()  # Now, counted as an update.


def thresholds_of(state: SessionState) -> Thresholds:
    usual = thresholds_for(state.window, state.max_output, state.host_threshold, state.peak_tokens)
    if state.transcript:
        return within(usual, state.working_tokens) if state.working_tokens else usual
    return own_loop(usual.window, state.max_output, state.host_threshold, state.fold_at)


def makes_side_requests(state: SessionState, provider: str) -> bool:
    """A client does so only on its own login. A program does so whenever it offers to."""
    return state.side_requests and (provider == "host" or not state.transcript)


@dataclass
class Attempts:
    """How asking a model about a session's spans has gone so far, by span key."""

    discarded: Counter[str] = field(default_factory=Counter)  # Answers that failed the checks.
    feedback: dict[str, str] = field(default_factory=dict)  # What was wrong with the last of those.
    outages: Counter[str] = field(default_factory=Counter)
    answers_before: dict[str, int] = field(default_factory=dict)  # How many had come at its last outage.
    looked_up: set[str] = field(default_factory=set)  # Among other sessions' insights.


class Session:
    """A loaded session. Whoever changes it, or awaits while reading it, holds its `lock`."""

    def __init__(self, state: SessionState, folder: Path, tables: Tables, count: Count, version: str) -> None:
        self.state = state
        self.conversation = Conversation(count=count)
        self.memory = MemoryFile(folder)
        self.insights = tables.insights.of(state.id)
        self.handovers = tables.handovers.of(state.id)
        self.attempts = Attempts(Counter(tables.insights.discarded(state.id)))
        self.offered: set[str] = set()  # The hints and notes that its agent has been shown.
        self.source: Source | None = None
        self.bytes_read = 0  # The size of its transcript when all of that had last been read.
        self.lock = anyio.Lock(fast_acquire=True)
        self.loaded = False
        self.touched = time.monotonic()
        self.unpublished = False  # MEMORY.md, the figures or the backlog do not reflect all that it holds.
        self._tables = tables
        self._archive = Archive(tables.sessions, state.id, folder, version)
        self._decisions: list[Decision] | None = None  # Loaded by the first view.
        self._inherited = False

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def thresholds(self) -> Thresholds:
        return thresholds_of(self.state)

    @property
    def inputs(self) -> SummaryInput:
        return SummaryInput(
            self.conversation, self.state.project, self.insights, self.memory.overlay, self.handovers
        )

    async def load(self) -> None:
        self.conversation = Conversation(count=self.conversation.count)
        await Pace().through(self._archive.load(self.conversation))
        self.loaded = self.unpublished = True

    @property
    def snapshot_due(self) -> bool:
        """A snapshot is written whole, so a long session waits for more news before its next."""
        least = max(_SNAPSHOT_SPANS, self.state.spans_staged // _SNAPSHOT_SHARE)
        return self.conversation.unsaved_spans >= least

    async def keep_snapshot(self) -> None:
        await step(partial(self._archive.keep_snapshot, self.conversation), is_long=True)
        self.conversation.unsaved_spans = 0

    def update(self, **fields: object) -> None:
        state = replace(self.state, **fields)
        if state != self.state:
            self._tables.sessions.save(state)
            self.state = state

    def note_use(self) -> None:
        """Keep the session in memory, and from being deleted as unused."""
        self.touched, state = time.monotonic(), self.state
        if (now := time.time()) - state.last_used > _USE_SECONDS:
            with suppress(sqlite3.OperationalError):  # A full disk must not stop a reader.
                self.update(last_used=now, indexed=now if state.indexed == state.last_used else state.indexed)

    async def stored_records(self) -> list[Record]:
        records, pace = [], Pace()
        for batch in self._tables.sessions.batches(self.id):
            records += batch
            await pace.rest()
        return records

    async def add_records(self, records: Sequence[Record], **fields: object) -> None:
        """Store records and the state that goes with them, and only then add them to the conversation."""
        await self._store(records, fields, restart=False)
        for record in records:
            self.conversation.add(record)
        self._notice(records)

    async def begin_as(self, other: SessionState, folder: Path, **fields: object) -> None:
        """Start with the records of another session, whose folder that is."""
        same = {name: getattr(other, name) for name in _FROM_RECORDS}
        state = replace(self.state, last_used=time.time(), behind=True, **same, **fields)
        self._archive.copy(state, other.id, folder)
        self.state, self.loaded = state, False
        await self.load()

    async def replace_records(self, records: Sequence[Record], made: Conversation, **fields: object) -> None:
        """Put these in place of all that are stored. The caller has `made` their conversation."""
        await self._store(records, fields, restart=True)
        self.conversation = made
        self._notice(records)

    async def _store(self, records: Sequence[Record], fields: dict[str, object], *, restart: bool) -> None:
        size = sum(len(entry.text) for record in records for entry in record.entries)
        batches = await step(lambda: list(packed(records)), is_long=size > LONG_BYTES)
        if self.state.history_lost and records:
            self._keep_old_memory()
            fields = fields | {"history_lost": False}
        state = replace(self.state, last_used=time.time(), behind=True, **fields)
        self._archive.add(state, batches, restart=restart)
        self.state, self.unpublished, self.touched = state, True, time.monotonic()

    def _keep_old_memory(self) -> None:
        """The history that comes back may be only a part of what was lost."""
        with suppress(MemdError, OSError):
            write_whole(self.memory.path.with_name(_OLD_MEMORY), mask(self.memory.read()).encode())

    def _notice(self, records: Sequence[Record]) -> None:
        """Take from new records what is kept beside the conversation."""
        self.state.peak_tokens = self.conversation.meter.peak
        for entry in (entry for record in records for entry in record.entries):
            if entry.kind is Kind.SUMMARY and (id := compaction_id_in(entry.text)):
                self._tables.commits.commit(self.id, id)
            elif entry.kind is Kind.SUMMARY:
                self.update(own_summary=max(entry.time, self.state.own_summary))
            elif entry.origin in (Origin.INJECTED, Origin.PERSON) and (source := handed_over_in(entry.text)):
                self.update(continues=self.state.continues if source == self.id else source)

    def keep_recap(self) -> None:
        """A session that took over from another goes on under that one's title."""
        state, recap = self.state, recap_of(self.inputs)
        source = self._tables.sessions.get(state.continues) if state.continues else None
        grown = state.last_used if state.behind or not state.worked else state.worked
        self._tables.recaps.keep(self.id, recap)
        self.update(
            title=state.host_title or (source.title if source else recap.title),
            is_work=recap.is_work and not state.parent,
            worked=recap.time or (grown if self.conversation.entries else 0.0),
        )

    def add_insight(self, key: str, insight: Insight) -> None:
        self._tables.insights.keep(self.id, key, insight)
        self.insights[key], self.unpublished = insight, True

    def add_handover(self, handover: Handover) -> None:
        self._tables.handovers.keep(self.id, handover)
        self.handovers, self.unpublished = [*self.handovers, handover], True

    def inherit_handovers(self) -> None:
        """A fork takes over those of its parent. It has all of its parent's rounds when it is first read."""
        if self.conversation.entries and not self._inherited and not self.handovers:
            for handover in self._tables.handovers.shared(self.conversation, self.state.project):
                self.add_handover(handover)
            self._inherited = True

    def handover_timing(self) -> Timing:
        """Where memd shapes the requests, it folds before the host would compact."""
        if self.state.viewed:
            used, threshold = self.shape().used, self.thresholds.fold
        else:
            used, threshold = self.conversation.meter.used, self.thresholds.threshold
        tries, is_subagent = self.state.handover_tries, bool(self.state.parent)
        return Timing(self.conversation, used, threshold, self.inputs.seen, tries, is_subagent)

    def first_in_view(self) -> int:
        """A host writes a summary after the tail that it keeps. For memd's own, the log has that cut."""
        shape, entries = self.shape(), self.conversation.entries
        id = compaction_id_in(entries[shape.start].text) if shape.start < shape.end else None
        logged = self._tables.commits.history(self.id) if id and not shape.fold else []
        cuts = [one.compaction.covered for one in logged if one.compaction and one.compaction.id == id]
        return min([shape.start, *cuts])

    def context_tokens(self) -> int:
        """The size of its next request, with a kept tail that no report has counted yet."""
        shape, meter = self.shape(), self.conversation.meter
        return shape.used + (meter.tokens(self.first_in_view(), shape.start) if meter.is_outdated else 0)

    def add_decision(self, shape: Shape, decision: Decision) -> None:
        decisions = [*shape.decisions, decision]
        self._tables.decisions.save(self.id, decisions, unchanged=len(shape.decisions))
        self._decisions = decisions

    def replace_decisions(self, decisions: list[Decision]) -> None:
        self._tables.decisions.save(self.id, decisions, unchanged=0)
        self._decisions = decisions

    def shape(self, overhead: int = 0) -> Shape:
        """Its next request by the stored decisions, after undoing those that a rewind has passed."""
        stored = self._tables.decisions.load(self.id) if self._decisions is None else self._decisions
        standing = [decision for decision in stored if decision.stands_in(self.conversation)]
        if len(standing) < len(stored):
            self._tables.decisions.save(self.id, standing, unchanged=0)
        self._decisions = standing
        return Shape(self.conversation, standing, overhead)

    def discard_answers(self, key: str, times: int) -> None:
        """Note how many of a model's answers about a span have been of no use."""
        self._tables.insights.discard(self.id, key, times)
        self.attempts.discarded[key], self.unpublished = times, True

    def unsummarised(self) -> list[Span]:
        """The sealed spans that still want a model's summary. A fork takes over those of its parent."""
        attempts = self.attempts
        spans = [s for s in self.conversation.sealed if s.key not in self.insights]
        spans = [span for span in spans if attempts.discarded[span.key] < TRIES]
        for told in (handover.narrated for handover in self.inputs.handovers):
            spans = [span for span in spans if span.start < told.start or span.stop > told.stop]
        for key in {span.key for span in spans} - attempts.looked_up:
            attempts.looked_up.add(key)
            if insight := self._tables.insights.shared(key, self.state.project):
                self.add_insight(key, insight)
        return [span for span in spans if span.key not in self.insights]

    async def sync_memory(self, write: Write = Write.IF_EDITED) -> None:
        """Take in hand edits, and write MEMORY.md if there were any, it was deleted, or `write` says so."""
        deleted = self.state.memory_updates and not self.memory.path.exists()
        try:
            edited = await self._read_edits()
            if edited:
                self.note_use()
            if self.state.history_lost and self.memory.path.exists():
                raise MemdError(_LOST)
            if (
                edited
                or deleted
                or write is Write.UPDATE
                or (write is Write.IF_PRESENT and self.state.memory_updates)
            ):
                self.unpublished = True
                self.memory.write(await step(partial(memory_facts, self.inputs), is_long=True))
                self.update(memory_written=time.time())
        except MemdError as error:  # A file that cannot be read must not be replaced.
            self.update(memory_problem=str(error))
            return
        except OSError as error:  # A compaction does not need the file.
            self.update(memory_problem=f"{self.memory.path} cannot be written: {error.strerror}.")
        else:
            self.update(memory_problem="", memory_notice=self.memory.notice)
        if write is Write.UPDATE:
            mark, updates = Mark.of(self.conversation), self.state.memory_updates + 1
            history = (*self.state.memory_history[-_REMEMBERED_UPDATES:], mark.entries)
            self.update(memory_updates=updates, memory_mark=mark, memory_history=history)

    async def _read_edits(self) -> bool:
        for _ in range(_MOST_WAITS):
            ages = (time.time() - modified / 1e9 for _, _, modified in self.memory.unread().values())
            if all(abs(age) >= _SETTLE_SECONDS for age in ages):
                break
            await anyio.sleep(_SETTLE_SECONDS)
        return self.memory.read_edits()
