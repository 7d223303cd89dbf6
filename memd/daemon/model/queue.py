"""Running jobs on the configured model: a few at a time, one for each session, the most urgent first."""

import gc
import math
import time

import anyio

from memd.core.errors import MemdError
from memd.daemon.faults import survive
from memd.daemon.model.caller import Caller, OverCeiling
from memd.daemon.model.jobs import Job, Jobs
from memd.daemon.session import thresholds_of
from memd.daemon.sessions import Sessions
from memd.models.model import Outage, Rejected
from memd.store.sessions import SessionState

CONCURRENCY = 2


class Queue:
    def __init__(self, sessions: Sessions, jobs: Jobs, caller: Caller) -> None:
        self.running: set[str] = set()
        self._sessions = sessions
        self._jobs = jobs
        self._caller = caller
        self._stalled: set[str] = set()
        self._failed: dict[str, float] = {}  # When, for each session whose last call met an outage.
        self._wake = anyio.Event()
        sessions.on_change.append(lambda session: self.wake())

    def wake(self) -> None:
        self._wake.set()

    def retry_stalled(self) -> None:
        """What stops a session can end without notice: a pause, a fault, the day and its ceiling."""
        self._stalled.clear()
        self._failed = {id: when for id, when in self._failed.items() if id in self._jobs.waiting}
        self.wake()

    def candidates(self) -> list[SessionState]:
        """The sessions with spans waiting, the closest to its threshold first."""
        states = filter(None, map(self._sessions.state, self._jobs.waiting))
        askable = [state for state in states if self._jobs.may_ask(state)]
        return sorted(askable, key=lambda state: thresholds_of(state).threshold - state.context_tokens)

    async def run(self) -> None:
        if not self._caller.provider.serves():
            return
        await self._caller.provider.load()
        gc.freeze()
        async with anyio.create_task_group() as tasks:
            while True:
                self._wake = anyio.Event()
                for id in self._due():
                    self.running.add(id)
                    tasks.start_soon(self._work_on, id)
                with anyio.move_on_after(self._caller.backoff.seconds_left or math.inf):
                    await self._wake.wait()

    def _due(self) -> list[str]:
        backoff = self._caller.backoff
        slots = 0 if backoff.seconds_left else 1 if backoff.failures else CONCURRENCY
        if len(self.running) >= slots:
            return []
        idle = [state.id for state in self.candidates() if state.id not in self.running | self._stalled]
        idle.sort(
            key=lambda id: self._failed.get(id, 0.0)
        )  # One that keeps failing must not starve the rest.
        return idle[: slots - len(self.running)]

    async def _work_on(self, id: str) -> None:
        try:
            if job := await self._jobs.next(id):
                await self._ask(job)
        except Exception as error:
            self._stalled.add(id)
            if not isinstance(error, MemdError):
                self._caller.backoff.fail()
                survive(error, f"A job for session {id}")
        finally:
            self.running.discard(id)
            self.wake()

    async def _ask(self, job: Job) -> None:
        self._failed.pop(job.session, None)
        try:
            reply = await self._caller.ask(job.question.request)
        except OverCeiling:
            self._stalled.add(job.session)
        except Outage:
            self._failed[job.session] = time.monotonic()
            self._jobs.postpone(job)
        except Rejected as rejection:
            await self._jobs.reject(job, rejection)
        else:
            await self._jobs.finish(job, reply)
            self._stalled.clear()  # The call may have cost less than was set aside under the ceiling.
