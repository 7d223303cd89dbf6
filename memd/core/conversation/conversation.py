"""One session's active branch, and all that follows from it: rounds, spans, ledger and meter.

`add` only links a record in. The costly work, digests and the ledger, is left to `stage`, so that
a caller can spread it out and a rewound stretch is never summarised for nothing.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

from memd.core.conversation.branch import Branch
from memd.core.conversation.entries import Entry, Record
from memd.core.conversation.meter import Meter
from memd.core.conversation.rounds import Rounds
from memd.core.conversation.spans import SPAN_BYTES, Span, span_ref
from memd.core.extract.ledger import Ledger
from memd.core.text.tokens import Count, LineCosts, estimate


class Conversation:
    """The entries of a session's active branch, with what is derived from them."""

    def __init__(self, records: Iterable[Record] = (), count: Count = estimate) -> None:
        self.count = count
        self.costs = LineCosts(count)
        self.branch = Branch()
        self.rounds = Rounds()
        self.meter = Meter(self.rounds, count)
        self._offsets = [0]  # For each record of the branch, the index of its first entry; then the end.
        self._sealed: list[Span] = []
        self._ledger = Ledger()
        self._extracted = 0
        for record in records:
            self.add(record)

    @property
    def entries(self) -> list[Entry]:
        return self.rounds.entries

    @property
    def sealed(self) -> list[Span]:
        """The spans that further rounds cannot change."""
        self._finish_staging()
        return self._sealed

    @property
    def ledger(self) -> Ledger:
        self._finish_staging()
        return self._ledger

    def add(self, record: Record) -> None:
        leaf = self.branch.records[-1] if self.branch.records else None
        if leaf and (leaf.id, leaf.entries) == (record.id, record.entries):
            self.meter.report(record.usage)  # The same record again can only bring its usage.
            return
        kept = self.branch.add(record)
        if kept < len(self._offsets) - 1:
            self._rewind(kept)
        for added in self.branch.records[kept:]:
            if added.entries:
                self._unseal(after=self.rounds.add(added.entries))
            self.meter.report(added.usage)
            self._offsets.append(len(self.entries))

    def stage(self) -> Iterator[Span]:
        """Seal, digest and extract what is new, one span for each step."""
        while span := self._unextracted_span() or self._seal_next():
            self._extract(span.stop, span.ref)
            self._count_lines(span)
            yield span
        self._extract(len(self.entries), span_ref(len(self._sealed) + 1))

    def spans(self, stop: int | None = None) -> list[Span]:
        """Spans that cover the entries before `stop`, or all of them. The last may be a partial one."""
        stop = len(self.entries) if stop is None else stop
        whole = self.sealed[: bisect_right(self.sealed, stop, key=lambda span: span.stop)]
        start = whole[-1].stop if whole else 0
        return [*whole, Span(len(whole) + 1, start, self.entries[start:stop])] if start < stop else whole

    def index_of(self, host_id: str) -> int | None:
        """The index of the first entry at or after the record that the host calls `host_id`."""
        position = self.branch.position(host_id)
        return None if position is None else self._offsets[position]

    def _count_lines(self, span: Span) -> None:
        """Digest a span and count its lines now, so that a compaction finds them counted."""
        quotes = self._ledger.quotes_in(span.start, span.stop)
        for lines in (*(one.lengths for one in span.digest.excerpts), *(q.lengths for q in quotes)):
            for line in lines:
                _ = self.costs[line.text]

    def _finish_staging(self) -> None:
        if self._extracted < len(self.entries):
            for _ in self.stage():
                pass

    def _unextracted_span(self) -> Span | None:
        at = bisect_right(self._sealed, self._extracted, key=lambda span: span.stop)
        return self._sealed[at] if at < len(self._sealed) else None

    def _seal_next(self) -> Span | None:
        start, size = self._sealed[-1].stop if self._sealed else 0, 0
        starts = self.rounds.starts
        for first, stop in pairwise(starts[bisect_left(starts, start) :]):
            size += sum(entry.size for entry in self.entries[first:stop])
            if size >= SPAN_BYTES:
                self._sealed.append(Span(len(self._sealed) + 1, start, self.entries[start:stop]))
                return self._sealed[-1]
        return None

    def _extract(self, stop: int, ref: str) -> None:
        for index in range(self._extracted, stop):
            self._ledger.add(self.entries[index], index, ref)
        self._extracted = stop

    def _rewind(self, records: int) -> None:
        del self._offsets[records + 1 :]
        length = self._offsets[-1]
        self.meter.truncate(length)
        if length < len(self.entries):
            self.rounds.truncate(length)
            self._unseal(after=length - 1)
            if self._extracted > length:
                self._restart_ledger()

    def _unseal(self, after: int) -> None:
        while self._sealed and self._sealed[-1].stop > after:
            self._sealed.pop()
            self._restart_ledger()

    def _restart_ledger(self) -> None:
        """A ledger cannot forget, so it is built again from the start."""
        self._ledger, self._extracted = Ledger(), 0
