"""How long to leave a failing model alone."""

import time

BREAKER_FAILURES = 3
_OPEN_SECONDS = 10
_LONGEST_SECONDS = 900


class Backoff:
    """A short pause after each failure. After three in a row the breaker is open, for ever longer."""

    def __init__(self) -> None:
        self.failures = 0
        self._until = 0.0

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.monotonic())

    @property
    def is_open(self) -> bool:
        return self.failures >= BREAKER_FAILURES

    def fail(self, retry_after: float = 0.0) -> None:
        self.failures += 1
        doublings = min(self.failures - BREAKER_FAILURES, 10)
        pause = min(_OPEN_SECONDS * 2**doublings, _LONGEST_SECONDS) if self.is_open else self.failures
        self._until = max(self._until, time.monotonic() + max(pause, retry_after))

    def succeed(self) -> None:
        self.failures = 0
