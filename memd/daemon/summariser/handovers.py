"""Asking for a session's hand-over when one is due, and what becomes of the answer."""

import logging
import time
from dataclasses import dataclass

import anyio

from memd.config import Config
from memd.core.compaction.options import CompactOptions, summary_budget
from memd.core.errors import MemdError
from memd.core.handover.timing import OUTPUT_PRICE, Due, Tries, price
from memd.core.text.tokens import estimate
from memd.daemon.projects.lasting import keep_lasting_facts
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.session import Session, Write
from memd.daemon.summariser.spend import MeteredModel
from memd.models.handover import Context, Question, side_request, standalone_request
from memd.models.model import Rejected, Reply, Request, TooLong
from memd.store.projects import Projects

log = logging.getLogger(__name__)

_MOST_ROOM = 40_000  # Tokens, for what a model that has not seen the session is given to read.
_LEAST_ROOM = 1_500


@dataclass(frozen=True)
class HandoverJob:
    """One hand-over to ask a model for."""

    session: str
    question: Question
    request: Request
    due: Due
    tries: Tries  # As they stood before this one.


class Handovers:
    """Makes the requests for hand-overs and takes in their answers, whoever makes the call."""

    def __init__(self, config: Config, refresher: Refresher, model: MeteredModel, projects: Projects) -> None:
        self._settings = config.compact
        self._keeps_facts = config.recall.lasting_facts
        self._projects = projects
        self._refresher = refresher
        self._model = model
        self._room = _MOST_ROOM  # It shrinks to what the configured model can read.

    def next(self, session: Session, *, side: bool, turn_ended: bool = False) -> HandoverJob | None:
        """For a held session. With `side`, the request is a message to add to the session's last one."""
        timing, thresholds = session.handover_timing(), session.thresholds
        if not (due := timing.due(turn_ended=turn_ended)):
            return None
        budget = summary_budget(
            thresholds, self._settings.fill(CompactOptions(strategy="collapse"), thresholds)
        )
        if side:
            fold = session.shape().fold
            context = Context("\n".join(fold.texts) if fold else "", session.first_in_view(), timing.seen)
            asked = side_request(session.inputs, context, budget, timing.used)
        else:
            asked = standalone_request(session.inputs, timing.seen, budget, self._room)
        return HandoverJob(session.id, *asked, due, timing.tries)

    async def finish(self, job: HandoverJob, reply: Reply) -> None:
        cost = _cost(job, reply)
        try:
            handover = await anyio.to_thread.run_sync(job.question.read, reply, time.time())
        except Rejected as rejection:
            await self.reject(job, rejection, cost)
            return
        self._model.recovered()
        async with self._refresher.fresh(job.session, touch=False) as session:
            session.add_handover(handover)
            session.update(handover_tries=job.tries.after_success(cost))
            await session.sync_memory(Write.IF_PRESENT)
            if self._keeps_facts and handover.lasting and session.state.repository:
                try:
                    keep_lasting_facts(self._projects.at(session.state.repository), session, handover)
                except (MemdError, OSError) as error:  # The hand-over itself still serves.
                    log.info("A hand-over's lasting facts were not kept: %s", error)

    async def reject(self, job: HandoverJob, rejection: Rejected, cost: int = 0) -> None:
        self._model.report(str(rejection))
        if isinstance(rejection, TooLong) and self._room > _LEAST_ROOM:
            self._room = max(self._room // 3, _LEAST_ROOM)
        else:
            await self.count_as_failed(job, cost)

    async def count_as_failed(self, job: HandoverJob, cost: int = 0) -> None:
        """The next try then waits until the session has grown. An answer that still comes undoes this."""
        async with self._refresher.fresh(job.session, touch=False) as session:
            session.update(handover_tries=job.tries.after_failure(job.question.seen, cost))
            session.unpublished = True

    async def lend(self, job: HandoverJob) -> None:
        """A shim may never come back, so its request is paid for and counted as failed until it does."""
        await self.count_as_failed(job, price(job.request.cached))


def _cost(job: HandoverJob, reply: Reply) -> int:
    written = reply.output_tokens or estimate(reply.text)
    return (reply.tokens or job.request.tokens + written) + written * (OUTPUT_PRICE - 1)
