"""`provider = "host"`: a shim asks for a job, runs it on its client's own login, and hands in the answer.

A login is somebody's subscription, so it is used sparingly: for its own session only, once that is halfway
to its threshold, within a small allowance, and no more that day after the first sign of a quota.
"""

import re
import time
from typing import NamedTuple
from uuid import uuid4

from memd.core.errors import NotFound
from memd.daemon.sessions.session import thresholds_of
from memd.daemon.summariser.jobs import Job, Jobs
from memd.daemon.summariser.spend import MeteredModel, OverCeiling, Reservation
from memd.models.model import Reply
from memd.store.sessions import SessionState

ALLOWANCE = 300_000  # Tokens a day, for each client's login.
MOST_QUOTA_PERCENT = 80
_LEASE_SECONDS = 300
_QUOTA = re.compile(r"\b(?:402|429)\b|quota|limit|credit|billing|balance|exhausted|too many", re.IGNORECASE)


class _Lease(NamedTuple):
    id: str
    job: Job
    reservation: Reservation
    until: float


class HostLogins:
    """Leases jobs to shims, one for each session at a time."""

    def __init__(self, enabled: bool, jobs: Jobs, model: MeteredModel) -> None:
        self._enabled = enabled
        self._jobs = jobs
        self._model = model
        self._leases: dict[str, _Lease] = {}  # By session.

    async def lease(self, state: SessionState, quota_used: float) -> dict[str, object]:
        """A job for the session's shim to run; empty if there is none that it should."""
        if self._enabled and quota_used >= MOST_QUOTA_PERCENT:
            self._model.report(f"The {state.host} login is near its quota, so memd is not using it.")
            return {}
        job = await self._jobs.next(state.id) if self._is_due(state) else None
        if not job or not self._is_due(state):
            return {}
        request = job.question.request
        spent = self._model.spend.by_account().get(state.host, 0)
        if spent + request.tokens + request.max_tokens > ALLOWANCE:
            self._model.report(f"The {state.host} login has lent its allowance for today.")
            return {}
        try:
            reservation = self._model.reserve(state.host, request)
        except OverCeiling:
            return {}
        lease = self._leases[state.id] = _Lease(
            uuid4().hex, job, reservation, time.monotonic() + _LEASE_SECONDS
        )
        return {
            "job": lease.id,
            "system": request.system,
            "prompt": request.prompt,
            "max_tokens": request.max_tokens,
        }

    async def answered(self, session: str, id: str, reply: Reply) -> None:
        lease = self._end(session, id)
        self._model.charge(lease.reservation, reply)
        await self._jobs.finish(lease.job, reply)

    async def failed(self, session: str, id: str, error: str) -> None:
        """The client's own message is not passed on, since it can quote the conversation."""
        lease = self._end(session, id)
        host = lease.reservation.account
        self._model.release(lease.reservation, 0)
        if _QUOTA.search(error):
            self._model.spend.stop(host)
            self._model.report(f"The {host} login met a quota, so memd leaves it alone until 00:00 UTC.")
        else:
            self._model.backoff.fail()
            await self._jobs.postpone(lease.job)
            self._model.report(f"A call through the {host} login failed; check that the client is logged in.")

    def _is_due(self, state: SessionState) -> bool:
        self._leases = {
            session: lease for session, lease in self._leases.items() if lease.until > time.monotonic()
        }
        halfway = max(state.context_tokens, state.peak_tokens) * 2 >= thresholds_of(state).threshold
        resting = self._model.backoff.seconds_left or state.host in self._model.spend.stopped()
        return self._enabled and halfway and not resting and state.id not in self._leases

    def _end(self, session: str, id: str) -> _Lease:
        if session not in self._leases or self._leases[session].id != id:
            raise NotFound("This session has no such job; it may have taken too long.")
        return self._leases.pop(session)
