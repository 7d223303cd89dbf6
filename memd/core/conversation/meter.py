"""How full the context is: the provider's last report, plus an estimate of what came since."""

from itertools import pairwise
from statistics import median

from memd.core.conversation.rounds import Rounds
from memd.core.text.tokens import Count

MESSAGE_OVERHEAD = 30
_SAMPLES = 15
_SMALLEST_SAMPLE = 200  # Below this, the host's hidden additions drown the ratio.
_PLAUSIBLE_RATIO = (0.8, 2.0)


class Meter:
    """Token counts for a conversation, scaled to what its provider reports."""

    def __init__(self, rounds: Rounds, count: Count) -> None:
        self.reports: list[tuple[int, int]] = []  # How many entries each report covers, and its tokens.
        self.peak = 0
        self._rounds = rounds
        self._count = count
        self._counted: dict[int, int] = {}
        self._reported_growth = 0
        self._ratio: float | None = None

    def report(self, usage: int) -> None:
        if not usage:
            return
        covered, earlier = self.reports[-1] if self.reports else (0, 0)
        self.peak = max(self.peak, usage)
        self._reported_growth += max(0, usage - earlier)
        # Each block of a response can repeat its usage.
        if self.reports and (usage == earlier or covered == len(self._rounds.entries)):
            self.reports.pop()
        self.reports.append((len(self._rounds.entries), usage))
        self._ratio = None

    def truncate(self, length: int) -> None:
        self.reports = [report for report in self.reports if report[0] <= length]
        self._counted = {index: tokens for index, tokens in self._counted.items() if index < length}
        self._ratio = None

    @property
    def used(self) -> int:
        covered, usage = self.reports[-1] if self.reports else (0, 0)
        end, floor = len(self._rounds.entries), self._rounds.floor
        if covered >= floor:
            return usage + self.tokens(covered, end)
        return self.overhead + self.tokens(floor - 1, end)

    @property
    def growth(self) -> int:
        """Everything the context has gained, counted on across compactions."""
        covered = self.reports[-1][0] if self.reports else 0
        return self._reported_growth + self.tokens(covered, len(self._rounds.entries))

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

    def _raw(self, start: int, stop: int) -> int:
        counted, entries = self._counted, self._rounds.entries
        for index in range(start, stop):
            if index not in counted:
                counted[index] = self._count(entries[index].text)
        return sum(map(counted.__getitem__, range(start, stop)))
