"""The one way to a model: every call is counted against the day's ceiling, and waits out a backoff."""

import logging
import time
from typing import NamedTuple

from memd.core.text.tokens import estimate
from memd.models.model import Outage, Reply, Request, TooLong
from memd.models.providers import Provider
from memd.store.tables import Spend, today

log = logging.getLogger(__name__)

OWN_ACCOUNT = "memd"
BREAKER_FAILURES = 3
_OPEN_SECONDS = 10
_LONGEST_SECONDS = 900


class Backoff:
    """How long to leave a failing model alone: briefly at first, and ever longer after three failures."""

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


class OverCeiling(Outage):
    def __init__(self) -> None:
        super().__init__(
            "Today's token ceiling is reached; work goes on at 00:00 UTC, or raise model.daily_tokens."
        )


class Reservation(NamedTuple):
    """The most that a call can cost. It is counted before the call, so that a kill cannot hide it."""

    account: str
    day: str
    request: Request

    @property
    def tokens(self) -> int:
        return self.request.tokens + self.request.max_tokens


class MeteredModel:
    """The configured model, behind the day's ceiling and a backoff."""

    def __init__(self, provider: Provider, spend: Spend, ceiling: int) -> None:
        self.provider = provider
        self.spend = spend
        self.ceiling = ceiling
        self.backoff = Backoff()
        self.last_error = ""

    async def ask(self, request: Request) -> Reply:
        """Raises `Outage` or `TooLong`."""
        if self.backoff.seconds_left:
            raise Outage(self.last_error)
        reservation = self.reserve(OWN_ACCOUNT, request)
        try:
            reply = await self.provider.complete(request)
        except TooLong:
            self.release(reservation, 0)
            raise
        except Outage as outage:
            self.release(reservation, request.tokens if outage.billed else 0)
            self.backoff.fail(outage.retry_after)
            self.report(str(outage))
            raise
        self.charge(reservation, reply)
        return reply

    def reserve(self, account: str, request: Request) -> Reservation:
        reservation = Reservation(account, today(), request)
        if self.spend.total() + reservation.tokens > self.ceiling:
            self.report(str(OverCeiling()))
            raise OverCeiling
        self.spend.add(account, reservation.tokens, reservation.day)
        return reservation

    def charge(self, reservation: Reservation, reply: Reply) -> None:
        self.release(reservation, reply.tokens or reservation.request.tokens + estimate(reply.text))

    def release(self, reservation: Reservation, spent: int) -> None:
        self.spend.add(reservation.account, spent - reservation.tokens, reservation.day)

    def report(self, error: str) -> None:
        if error != self.last_error:
            log.warning("%s", error)
        self.last_error = error

    def recovered(self) -> None:
        """An answer came, and was good."""
        self.backoff.succeed()
        self.last_error = ""
