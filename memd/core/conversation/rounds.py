"""Where a conversation may be cut.

A round is one model response with its tool results, or one message of the person's. A result that
arrives late joins every round since its call into one, so no cut can part the two.
"""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from memd.core.conversation.entries import Entry, Kind, Origin


class Rounds:
    """A branch's entries, grouped into rounds."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.starts: list[int] = []  # The index in `entries` at which each round begins.
        self.summaries: list[int] = []  # The index of each earlier compaction.
        self.checksums = [0]  # For each number of leading entries, a checksum of them.
        self._calls: dict[str, int] = {}
        self._responses: dict[str, int] = {}

    @property
    def floor(self) -> int:
        """The first entry that the host is sure to hold still: the one after its last compaction."""
        return self.summaries[-1] + 1 if self.summaries else 0

    def add(self, record: Sequence[Entry]) -> int:
        """Append one record's entries. Returns the index up to which earlier cuts still stand."""
        stable = len(self.entries)
        own_calls = {entry.call for entry in record if entry.kind is Kind.CALL}
        others = (entry for entry in record if entry.kind is not Kind.RESULT or entry.call not in own_calls)
        earlier = [at for entry in others if (at := self._belongs_with(entry)) is not None]
        if earlier:
            stable = min(earlier)
            del self.starts[bisect_right(self.starts, stable) :]
        elif not self.starts or any(map(_opens_a_round, record)):
            self.starts.append(stable)
        for at, entry in enumerate(record, len(self.entries)):
            if entry.response and self._belongs_with(entry) is None:
                self._responses[entry.response] = at
            if entry.kind is Kind.CALL:
                self._calls[entry.call] = at
            elif entry.kind is Kind.SUMMARY:
                self.summaries.append(at)
            self.entries.append(entry)
            said = f"{entry.kind}\0{entry.call}\0{entry.text}\0"
            self.checksums.append(zlib.crc32(said.encode(), self.checksums[-1]))
        return stable

    def truncate(self, length: int) -> None:
        del self.entries[length:], self.checksums[length + 1 :]
        for indexes in self.starts, self.summaries:
            del indexes[bisect_left(indexes, length) :]
        # An id that was used again names its earlier call once more.
        self._calls = {entry.call: at for at, entry in enumerate(self.entries) if entry.kind is Kind.CALL}
        self._responses = {response: at for response, at in self._responses.items() if at < length}

    def start_of(self, index: int) -> int:
        """The first entry of the round that holds entry `index`."""
        return self.starts[bisect_right(self.starts, index) - 1]

    def _belongs_with(self, entry: Entry) -> int | None:
        at = self._calls.get(entry.call) if entry.kind is Kind.RESULT else self._responses.get(entry.response)
        return at if at is not None and at >= self.floor else None


def _opens_a_round(entry: Entry) -> bool:
    spoken = entry.origin is Origin.PERSON and entry.kind is Kind.TEXT
    return spoken or entry.origin is Origin.ASSISTANT or entry.kind in (Kind.SUMMARY, Kind.PLAN)
