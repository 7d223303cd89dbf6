"""The points on the way to a full context window."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_WINDOW = 200_000
LONG_WINDOW = 1_000_000
LEAST_WORKING_TOKENS = 100_000
DEFAULT_MAX_OUTPUT = 32_000
SUMMARY_TOKENS = 12_000
LEAST_SUMMARY_TOKENS = 200

Level = Literal["ok", "warning", "compact", "blocking"]


@dataclass(frozen=True)
class Thresholds:
    """Each fixed margin gives way to a share of the window where the window is too small for it."""

    window: int = DEFAULT_WINDOW
    max_output: int = DEFAULT_MAX_OUTPUT
    host_threshold: int = 0  # Where the host compacts by itself, if it has said.
    automatic: bool = True

    @property
    def effective(self) -> int:
        return self.window - min(self.max_output, 20_000, self.window // 2)

    @property
    def compact(self) -> int:
        return self.host_threshold or _under(self.effective, 13_000)

    @property
    def threshold(self) -> int:
        return self.compact if self.automatic else self.effective

    @property
    def warning(self) -> int:
        return _under(self.threshold, 20_000)

    @property
    def blocking(self) -> int:
        return _under(self.window, 3_000)

    @property
    def collapse(self) -> int:
        return self.effective * 90 // 100

    @property
    def no_subtasks(self) -> int:
        return self.effective * 95 // 100

    @property
    def fold(self) -> int:
        """Where memd collapses, when it is the one to choose the moment."""
        return min(self.window * 80 // 100, self.collapse, _under(self.compact, 5_000))

    @property
    def emergency(self) -> int:
        return min(self.window * 85 // 100, _under(self.compact, 1_000))

    @property
    def after_compaction(self) -> int:
        """What the host's overhead, the summary and the tail should come to at most."""
        return self.threshold * 60 // 100

    @property
    def largest_summary(self) -> int:
        return max(self.threshold // 5, LEAST_SUMMARY_TOKENS)

    @property
    def summary(self) -> int:
        """The default budget, which grows with the context that a summary has to stand for."""
        return min(max(SUMMARY_TOKENS, self.threshold // 30), self.largest_summary)

    def percent_left(self, used: int) -> int:
        return max(0, round((self.threshold - used) / self.threshold * 100))

    def level(self, used: int) -> Level:
        if used >= self.blocking:
            return "blocking"
        if used >= self.threshold:
            return "compact"
        return "warning" if used >= self.warning else "ok"


def _under(limit: int, margin: int) -> int:
    return limit - min(margin, limit // 3)


def thresholds_for(window: int, max_output: int = 0, host_threshold: int = 0, peak: int = 0) -> Thresholds:
    """From what a host has said, which may be nothing. A context past the usual window proves a long one."""
    assumed = DEFAULT_WINDOW if peak <= DEFAULT_WINDOW else max(LONG_WINDOW, peak)
    return Thresholds(window or assumed, max_output or DEFAULT_MAX_OUTPUT, host_threshold)
