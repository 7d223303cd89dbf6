"""The thresholds of a program's own loop, where memd alone keeps the request inside the window.

A coding client lowers its output limit as the window fills, and compacts by itself at fixed margins.
A program does neither: all of its output must fit, and nothing calls for a wide margin in a small window.
"""

from dataclasses import dataclass

from memd.core.compaction.thresholds import DEFAULT_MAX_OUTPUT, DEFAULT_WINDOW, Thresholds

LEAST_FOLD_TOKENS = 1_000


@dataclass(frozen=True)
class OwnLoop(Thresholds):
    """At 200K with 32K of output these are the usual points. In a smaller window the margins shrink."""

    fold_at: int = 0  # The program's own choice.

    @property
    def blocking(self) -> int:
        """The largest request that leaves room for the output."""
        return self.window - self.max_output

    @property
    def effective(self) -> int:
        return min(super().effective, self.blocking + self._scaled(12_000))

    @property
    def compact(self) -> int:
        return self.host_threshold or self.effective - self._scaled(13_000)

    @property
    def threshold(self) -> int:
        if not self.automatic:
            return min(self.effective, self.blocking)
        return min(self.compact, self.fold + self.fold // 20) if self.fold_at else self.compact

    @property
    def warning(self) -> int:
        return self.threshold - min(self._scaled(20_000), self.threshold // 3)

    @property
    def fold(self) -> int:
        latest = self.compact - min(self._scaled(5_000), self.compact // 3)
        return min(self.fold_at or min(self.window * 80 // 100, self.collapse), latest)

    @property
    def emergency(self) -> int:
        latest = self.compact - min(self._scaled(1_000), self.compact // 3)
        return latest if self.fold_at else min(self.window * 85 // 100, latest)

    def _scaled(self, margin: int) -> int:
        return margin * min(self.window, DEFAULT_WINDOW) // DEFAULT_WINDOW


def own_loop(window: int, max_output: int = 0, host_threshold: int = 0, fold_at: int = 0) -> OwnLoop:
    """An output limit that leaves no room for a request is the model's greatest, not the one asked for."""
    if not 0 < max_output <= window * 7 // 8:
        max_output = min(DEFAULT_MAX_OUTPUT, window * DEFAULT_MAX_OUTPUT // DEFAULT_WINDOW)
    return OwnLoop(window, max_output, host_threshold, fold_at=fold_at)
