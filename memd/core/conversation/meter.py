"""How full the context is: the provider's last report, plus an estimate of what came since."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from statistics import median

from msgspec import Struct

from memd.core.conversation.entries import Entry
from memd.core.conversation.rounds import Rounds
from memd.core.text.tokens import Count, by_samples

MESSAGE_OVERHEAD = 30
_SAMPLES = 15
_SMALLEST_SAMPLE = 200  # Below this, the host's hidden additions drown the ratio.
_PLAUSIBLE_RATIO = (0.8, 2.0)


class Counts(Struct):
    """What a provider has reported, and what memd has counted."""

    reports: list[tuple[int, int]] = []  # How many entries each report covers, and its tokens.
    times: list[float] = []  # Of the last entry that each report covers.
    peak: int = 0
    reported_growth: int = 0
    counted: dict[int, int] = {}  # By entry.


class Meter:
    """Token counts for a conversation, scaled to what its provider reports."""

    def __init__(self, entries: Sequence[Entry], rounds: Rounds, count: Count, counts: Counts) -> None:
        self.counts = counts
        self.reports = counts.reports
        self._entries = entries
        self._rounds = rounds
        self._count = count
        self._ratio: float | None = None

    def report(self, usage: int) -> None:
        if not usage:
            return
        covered, earlier = self.reports[-1] if self.reports else (0, 0)
        self.counts.peak = max(self.peak, usage)
        self.counts.reported_growth += max(0, usage - earlier)
        # Each block of a response can repeat its usage.
        if self.reports and (usage == earlier or covered == len(self._entries)):
            del self.reports[-1], self.counts.times[-1]
        self.reports.append((len(self._entries), usage))
        self.counts.times.append(self._entries[-1].time if self._entries else 0.0)
        self._ratio = None

    def truncate(self, length: int) -> None:
        kept = bisect_right(self.reports, length, key=itemgetter(0))
        del self.reports[kept:], self.counts.times[kept:]
        self.counts.counted = {at: tokens for at, tokens in self.counts.counted.items() if at < length}
        self._ratio = None

    @property
    def peak(self) -> int:
        return self.counts.peak

    @property
    def is_outdated(self) -> bool:
        """Whether the host has compacted since the last report."""
        return (self.reports[-1][0] if self.reports else 0) < self._rounds.floor

    @property
    def used(self) -> int:
        """While it is outdated, this lacks any tail that the host kept, which the entries do not show."""
        if self.is_outdated:
            return self.overhead + self.tokens(self._rounds.floor - 1, len(self._entries))
        covered, usage = self.reports[-1] if self.reports else (0, 0)
        return usage + self.tokens(covered, len(self._entries))

    @property
    def growth(self) -> int:
        """Everything the context has gained, counted on across compactions."""
        covered = self.reports[-1][0] if self.reports else 0
        return self.counts.reported_growth + self.tokens(covered, len(self._entries))

    @property
    def overhead(self) -> int:
        """What the host sends with every request: its system prompt and tool definitions."""
        if not self.reports:
            return 0
        covered, usage = self.reports[0]
        return max(0, usage - self.tokens(0, covered))

    @property
    def ratio(self) -> float:
        """The provider's tokens per counted token: the median over recent reports."""
        if self._ratio is None:
            samples = [
                (after - before - MESSAGE_OVERHEAD * (stop - start)) / counted
                for (start, before), (stop, after) in pairwise(self.reports[-_SAMPLES - 1 :])
                if after > before and (counted := self._raw(start, stop)) >= _SMALLEST_SAMPLE
            ]
            low, high = _PLAUSIBLE_RATIO
            self._ratio = min(max(median(samples), low), high) if samples else 1.0
        return self._ratio

    def tokens(self, start: int, stop: int) -> int:
        """What the provider would count for these entries."""
        return round(self.ratio * self._raw(start, stop)) + MESSAGE_OVERHEAD * (stop - start)

    def count_recent(self, tokens: int) -> Iterator[None]:
        """Count the newest entries, one a step, so that a tail of so many `tokens` is quick to find."""
        at = len(self._entries)
        while tokens > 0 and (at := at - 1) >= self._rounds.floor and at not in self.counts.counted:
            tokens -= self._raw(at, at + 1)
            yield

    def _raw(self, start: int, stop: int) -> int:
        counted, total = self.counts.counted, 0
        for index in range(start, stop):
            if index not in counted:
                counted[index] = by_samples(self._entries[index].text, self._count)
            total += counted[index]
        return total
