"""What a model should be asked next, and what becomes of an answer about a span.

No list of jobs is stored. A job is a hand-over that is due or a sealed span with no insight, so
a restart loses none, a rewind cancels its own, and an answer for content that has left the branch is simply
never looked up.
"""

import math
import time
from dataclasses import dataclass

import anyio

from memd.core.errors import MemdError
from memd.core.text.tokens import estimate
from memd.daemon.background import Pending, survive
from memd.daemon.sessions.access import Access, Need
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.registry import Sessions
from memd.daemon.sessions.session import TRIES, Session, Write, thresholds_of
from memd.daemon.summariser.handovers import HandoverJob, Handovers
from memd.daemon.summariser.spend import MeteredModel, OverCeiling
from memd.models.insight import Question, question_about
from memd.models.model import Outage, Rejected, Reply, Request
from memd.store.sessions import SessionState

_ACTIVE_SECONDS = 86_400  # Looking at an older session costs nothing.
_WORTH_ASKING_TOKENS = 60
CONCURRENCY = 2


@dataclass(frozen=True)
class SpanJob:
    """One span to ask a model about."""

    session: str
    key: str
    question: Question

    @property
    def request(self) -> Request:
        return self.question.request


Job = SpanJob | HandoverJob


class Jobs:
    """Hands out jobs and takes in their answers, whoever makes the call."""

    def __init__(
        self, refresher: Refresher, access: Access, model: MeteredModel, handovers: Handovers
    ) -> None:
        self.handovers = handovers
        self._refresher = refresher
        self._access = access
        self._model = model
        self._answers = 0

    def may_ask(self, state: SessionState) -> bool:
        excluded = self._model.provider.excludes(state.project, state.repository)
        active = time.time() - state.last_written < _ACTIVE_SECONDS
        return active and not excluded and self._access.allows(Need.FOLLOW, state)

    async def next(self, id: str) -> Job | None:
        async with self._refresher.fresh(id, touch=False) as session:
            job = self.next_for(session)
            session.unpublished |= not job  # That takes it out of the backlog.
            return job if self.may_ask(session.state) else None

    def next_for(self, session: Session) -> Job | None:
        """A standalone hand-over, or else the oldest span, since later facts replace earlier ones.

        A span that keeps failing goes to the back.
        """
        if handover := self.handovers.next(session, side=False):
            return handover
        attempts = session.attempts
        attempts.looked_up.clear()  # A fork may have been given some of its spans meanwhile.
        for span in sorted(session.unsummarised(), key=lambda span: attempts.outages[span.key] // TRIES):
            question = question_about(session.inputs, span, attempts.feedback.get(span.key, ""))
            if estimate(question.transcript) >= _WORTH_ASKING_TOKENS:
                return SpanJob(session.id, span.key, question)
            session.discard_answers(span.key, TRIES)
        return None

    async def finish(self, job: Job, reply: Reply) -> None:
        if isinstance(job, HandoverJob):
            await self.handovers.finish(job, reply)
            return
        try:
            insight = job.question.read(reply)
        except Rejected as rejection:
            await self.reject(job, rejection)
            return
        self._model.recovered()
        self._answers += 1
        async with self._refresher.fresh(job.session, touch=False) as session:
            session.add_insight(job.key, insight)
            await session.sync_memory(Write.IF_PRESENT)

    async def reject(self, job: Job, rejection: Rejected) -> None:
        if isinstance(job, HandoverJob):
            await self.handovers.reject(job, rejection)
            return
        self._model.report(str(rejection))
        async with self._refresher.fresh(job.session, touch=False) as session:
            session.attempts.feedback[job.key] = rejection.feedback
            session.discard_answers(job.key, session.attempts.discarded[job.key] + 1)
            if session.attempts.discarded[job.key] >= TRIES:
                self._model.backoff.fail()

    async def postpone(self, job: Job) -> None:
        """Note an outage. It is not the span's fault, unless others were answered since its last one."""
        if isinstance(job, HandoverJob):
            await self.handovers.count_as_failed(job)
            return
        async with self._refresher.fresh(job.session, touch=False) as session:
            attempts = session.attempts
            attempts.outages[job.key] += 1
            if attempts.answers_before.get(job.key, self._answers) < self._answers:
                session.discard_answers(job.key, attempts.discarded[job.key] + 1)
            attempts.answers_before[job.key] = self._answers


class Queue:
    """Runs jobs on the configured model: a few at a time, one for each session, the most urgent first."""

    def __init__(self, sessions: Sessions, jobs: Jobs, model: MeteredModel, waiting: Pending) -> None:
        self.running: set[str] = set()
        self._sessions = sessions
        self._jobs = jobs
        self._model = model
        self._stalled: set[str] = set()
        self._failed: dict[str, float] = {}  # When, for each session whose last call met an outage.
        self._waiting = waiting

    def retry_stalled(self) -> None:
        """What stops a session can end without notice: a pause, a fault, the day and its ceiling."""
        self._stalled.clear()
        self._failed = {id: when for id, when in self._failed.items() if id in self._waiting}
        self._waiting.wake()

    def candidates(self) -> list[SessionState]:
        """The sessions with spans waiting, the closest to its threshold first."""
        states = filter(None, map(self._sessions.state, self._waiting))
        askable = [state for state in states if self._jobs.may_ask(state)]
        return sorted(askable, key=lambda state: thresholds_of(state).threshold - state.context_tokens)

    async def run(self) -> None:
        if not self._model.provider.serves():
            return
        await self._model.provider.load()
        async with anyio.create_task_group() as tasks:
            while True:
                for id in self._due():
                    self.running.add(id)
                    tasks.start_soon(self._work_on, id)
                with anyio.move_on_after(self._model.backoff.seconds_left or math.inf):
                    await self._waiting.wait()

    def _due(self) -> list[str]:
        backoff = self._model.backoff
        slots = 0 if backoff.seconds_left else 1 if backoff.failures else CONCURRENCY
        if len(self.running) >= slots:
            return []
        idle = [state.id for state in self.candidates() if state.id not in self.running | self._stalled]
        idle.sort(key=lambda id: self._failed.get(id, 0.0))  # One that keeps failing goes last.
        return idle[: slots - len(self.running)]

    async def _work_on(self, id: str) -> None:
        try:
            if job := await self._jobs.next(id):
                await self._ask(job)
        except Exception as error:
            self._stalled.add(id)
            if not isinstance(error, MemdError):
                self._model.backoff.fail()
                survive(error, f"A job for session {id}")
        finally:
            self.running.discard(id)
            self._waiting.wake()

    async def _ask(self, job: Job) -> None:
        self._failed.pop(job.session, None)
        try:
            reply = await self._model.ask(job.request)
        except OverCeiling:
            self._stalled.add(job.session)
        except Outage:
            self._failed[job.session] = time.monotonic()
            await self._jobs.postpone(job)
        except Rejected as rejection:
            await self._jobs.reject(job, rejection)
        else:
            await self._jobs.finish(job, reply)
            self._stalled.clear()  # The call may have cost less than was set aside under the ceiling.
