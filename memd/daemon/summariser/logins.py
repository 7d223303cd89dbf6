"""`provider = "host"`: a shim asks for a job, runs it on its client's own login, and hands in the answer.

A shim that can repeat its session's last request is given hand-overs as side requests, and nothing else
while those work. Any other is given span jobs and standalone hand-overs, once its session is halfway to its
threshold. A login is somebody's subscription, so it is used sparingly: for its own session only, within a
small allowance, and no more that day after the first sign of a quota.

A program that pushes its messages lends its own model by offering side requests, whatever the provider.
"""

import re
import time
from typing import NamedTuple
from uuid import uuid4

from msgspec import Struct

from memd.core.errors import NotFound
from memd.core.handover.timing import Due
from memd.core.text.refusals import says_too_long
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.session import Session, thresholds_of
from memd.daemon.summariser.handovers import HandoverJob
from memd.daemon.summariser.jobs import Job, Jobs
from memd.daemon.summariser.spend import MeteredModel, OverCeiling, Reservation
from memd.models.model import Reply
from memd.store.sessions import SessionState

ALLOWANCE = 300_000  # Tokens a day, for each client's login. A cached token counts at its price.
MOST_QUOTA_PERCENT = 80
_OPTIONAL_SHARE = 0.5  # The rest of the allowance is kept for the hand-overs that a threshold needs.
_SIDE_TRIES = 2
_LEASE_SECONDS = 300
_QUOTA = re.compile(r"\b(?:402|429)\b|quota|limit|credit|billing|balance|exhausted|too many", re.IGNORECASE)


class Offer(Struct, frozen=True):
    """The body of `POST /v1/sessions/ID/jobs/next`: what a shim can do now."""

    quota_used: float | None = None  # Per cent.
    side_request: bool = False  # It can repeat the last request that was sent, with one message added.
    standalone: bool = True  # It can put a question of memd's own to a model.
    turn_ended: bool = False


class _Lease(NamedTuple):
    id: str
    job: Job
    reservation: Reservation
    until: float
    is_login: bool


class HostLogins:
    """Leases jobs to shims, one for each session at a time."""

    def __init__(self, enabled: bool, refresher: Refresher, jobs: Jobs, model: MeteredModel) -> None:
        self._enabled = enabled
        self._refresher = refresher
        self._jobs = jobs
        self._model = model
        self._leases: dict[str, _Lease] = {}  # By session.

    async def lease(self, id: str, offer: Offer) -> dict[str, object]:
        """A job for the session's shim to run; empty if there is none that it should."""
        async with self._refresher.fresh(id) as session:
            job, state = self._job_for(session, offer), session.state
        is_login = not _is_program(state, offer)
        if not job or not self._is_free(state, offer) or (is_login and not self._is_allowed(state, job)):
            return {}
        try:
            reservation = self._model.reserve(state.host, job.request)
        except OverCeiling:
            return {}
        lease = self._leases[state.id] = _Lease(
            uuid4().hex, job, reservation, time.monotonic() + _LEASE_SECONDS, is_login
        )
        if isinstance(job, HandoverJob):
            await self._jobs.handovers.lend(job)
        request = job.request
        answer = {"job": lease.id, "prompt": request.prompt, "max_tokens": request.max_tokens}
        return answer | ({"side_request": True} if request.is_side else {"system": request.system})

    async def answered(self, session: str, id: str, reply: Reply) -> None:
        lease = self._end(session, id)
        self._model.charge(lease.reservation, reply)
        await self._jobs.finish(lease.job, reply)

    async def failed(self, session: str, id: str, error: str) -> None:
        """The client's own message is not passed on, since it can quote the conversation."""
        lease = self._end(session, id)
        host = lease.reservation.account
        self._model.release(lease.reservation, 0)
        if not lease.is_login:
            await self._jobs.postpone(lease.job)
            self._model.report("A program's own request for a hand-over failed.")
        elif _QUOTA.search(error) and not says_too_long(error):
            self._model.spend.stop(host)
            self._model.report(f"The {host} login met a quota, so memd leaves it alone until 00:00 UTC.")
        else:
            self._model.backoff.fail()
            await self._jobs.postpone(lease.job)
            self._model.report(f"A call through the {host} login failed; check that the client is logged in.")

    def _job_for(self, session: Session, offer: Offer) -> Job | None:
        state = session.state
        if not (self._enabled or _is_program(state, offer)) or not self._jobs.may_ask(state):
            return None
        if (offer.quota_used or 0) >= MOST_QUOTA_PERCENT:
            self._model.report(f"The {state.host} login is near its quota, so memd is not using it.")
            return None
        if offer.side_request:
            session.update(side_requests=True)
        if not self._is_free(state, offer):
            return None
        if offer.side_request and (state.handover_tries.failures < _SIDE_TRIES or not offer.standalone):
            return self._jobs.handovers.next(session, side=True, turn_ended=offer.turn_ended)
        halfway = max(state.context_tokens, state.peak_tokens) * 2 >= thresholds_of(state).threshold
        return self._jobs.next_for(session) if halfway and offer.standalone and self._enabled else None

    def _is_free(self, state: SessionState, offer: Offer) -> bool:
        self._leases = {
            session: lease for session, lease in self._leases.items() if lease.until > time.monotonic()
        }
        resting = self._model.backoff.seconds_left or state.host in self._model.spend.stopped()
        # A shim that makes side requests asks only while it runs none. Its client has quit on any other.
        busy = state.id in self._leases and (_is_program(state, offer) or not offer.side_request)
        return not busy and (_is_program(state, offer) or not resting)

    def _is_allowed(self, state: SessionState, job: Job) -> bool:
        optional = isinstance(job, HandoverJob) and job.due is not Due.NEEDED
        spent = (
            self._model.spend.by_account().get(state.host, 0) + job.request.tokens + job.request.max_tokens
        )
        if optional:
            return spent <= ALLOWANCE * _OPTIONAL_SHARE
        if spent > ALLOWANCE:
            self._model.report(f"The {state.host} login has lent its allowance for today.")
        return spent <= ALLOWANCE

    def _end(self, session: str, id: str) -> _Lease:
        if session not in self._leases or self._leases[session].id != id:
            raise NotFound("This session has no such job; it may have taken too long.")
        return self._leases.pop(session)


def _is_program(state: SessionState, offer: Offer) -> bool:
    return offer.side_request and not state.transcript
