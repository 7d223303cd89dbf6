"""Which spans still want a model's summary, and what becomes of an answer.

No list of jobs is stored. A job is a sealed span with no insight, so a restart loses none, a rewind
cancels its own, and an answer for content that has left the branch is simply never looked up.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from memd.config import Model
from memd.core.spans import Span
from memd.core.tokens import estimate
from memd.daemon.model.caller import Caller
from memd.daemon.session import Session
from memd.daemon.sessions import Sessions
from memd.models.asking import question_about
from memd.models.insight import Question
from memd.models.model import Rejected, Reply
from memd.store.insights import Insights
from memd.store.sessions import SessionState

TRIES = 3
_ACTIVE_SECONDS = 86_400  # Looking at an older session costs nothing.
_WORTH_ASKING_TOKENS = 60


@dataclass(frozen=True)
class Job:
    session: str
    key: str
    question: Question


@dataclass
class _Progress:
    discarded: Counter[str]
    feedback: dict[str, str] = field(default_factory=dict)
    outages: Counter[str] = field(default_factory=Counter)
    answers_before: dict[str, int] = field(default_factory=dict)  # When each span last met an outage.
    looked_up: set[str] = field(default_factory=set)


class Jobs:
    def __init__(self, sessions: Sessions, store: Insights, caller: Caller, settings: Model) -> None:
        self.waiting = {state.id for state in sessions.all() if state.spans_waiting}
        self._sessions = sessions
        self._store = store
        self._caller = caller
        self._answers = 0
        self._enabled = settings.provider != "none"
        self._progress: WeakKeyDictionary[Session, _Progress] = WeakKeyDictionary()
        sessions.on_load.append(self._load)
        sessions.on_change.append(self._take_stock)
        sessions.on_remove.append(self.waiting.discard)

    def may_ask(self, state: SessionState) -> bool:
        excluded = self._caller.provider.excludes(state.project, state.repository)
        active = time.time() - state.last_written < _ACTIVE_SECONDS
        return self._enabled and active and not excluded and not self._sessions.paused(state)

    async def next(self, id: str) -> Job | None:
        """The oldest, since later facts replace earlier ones. One that keeps failing goes to the back."""
        async with self._sessions.hold(id, touch=False) as session:
            await session.stage()
            progress = self._progress[session]
            progress.looked_up.clear()  # A fork may have been given some of its spans meanwhile.
            self._take_stock(session)
            for span in sorted(
                self._open_spans(session), key=lambda span: progress.outages[span.key] // TRIES
            ):
                question = question_about(session.material, span, progress.feedback.get(span.key, ""))
                if estimate(question.transcript) >= _WORTH_ASKING_TOKENS:
                    return Job(id, span.key, question) if self.may_ask(session.state) else None
                self._discard(session, span.key, TRIES)
        return None

    async def finish(self, job: Job, reply: Reply) -> None:
        try:
            insight = job.question.read(reply)
        except Rejected as rejection:
            await self.reject(job, rejection)
            return
        self._caller.recovered()
        self._answers += 1
        async with self._sessions.hold(job.session, touch=False) as session:
            self._store.keep(session.id, job.key, insight)
            session.insights[job.key] = insight
            await session.stage()
            await session.refresh_memory()
            self._sessions.announce(session)

    async def reject(self, job: Job, rejection: Rejected) -> None:
        self._caller.report(str(rejection))
        async with self._sessions.hold(job.session, touch=False) as session:
            progress = self._progress[session]
            progress.feedback[job.key] = rejection.feedback
            self._discard(session, job.key, progress.discarded[job.key] + 1)
            if progress.discarded[job.key] >= TRIES:
                self._caller.backoff.fail()

    def postpone(self, job: Job) -> None:
        """An outage is not the span's fault, unless others were answered since it last met one."""
        session = self._sessions.live.get(job.session)
        if session and (progress := self._progress.get(session)):
            progress.outages[job.key] += 1
            if progress.answers_before.get(job.key, self._answers) < self._answers:
                self._discard(session, job.key, progress.discarded[job.key] + 1)
            progress.answers_before[job.key] = self._answers

    def _load(self, session: Session) -> None:
        session.insights.update(self._store.of(session.id))
        self._progress[session] = _Progress(Counter(self._store.discarded(session.id)))

    def _take_stock(self, session: Session) -> None:
        if not self._enabled:
            return
        looked_up = self._progress[session].looked_up
        for span in [span for span in self._open_spans(session) if span.key not in looked_up]:
            looked_up.add(span.key)
            if insight := self._store.shared(span.key, session.state.project):
                self._store.keep(session.id, span.key, insight)
                session.insights[span.key] = insight
        session.update(spans_waiting=sum(1 for _ in self._open_spans(session)))
        (self.waiting.add if session.state.spans_waiting else self.waiting.discard)(session.id)

    def _open_spans(self, session: Session) -> Iterator[Span]:
        discarded = self._progress[session].discarded
        return (
            s
            for s in session.conversation.sealed
            if s.key not in session.insights and discarded[s.key] < TRIES
        )

    def _discard(self, session: Session, key: str, times: int) -> None:
        self._store.discard(session.id, key, times)
        self._progress[session].discarded[key] = times
        self._take_stock(session)
