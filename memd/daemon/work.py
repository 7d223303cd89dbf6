"""Background work on sessions: one worker, taking turns, so that no session starves another."""

import logging
from contextlib import suppress

import anyio

from memd.config import Config
from memd.core.errors import Declined, MemdError
from memd.core.plan import plan
from memd.core.wishes import Wishes
from memd.daemon.faults import describe, survive
from memd.daemon.following import read_some
from memd.daemon.pacing import Pace
from memd.daemon.session import Session
from memd.daemon.sessions import Sessions

log = logging.getLogger(__name__)

_BUSY_SECONDS = 0.005


class Work:
    def __init__(self, sessions: Sessions, config: Config) -> None:
        self._sessions = sessions
        self._config = config
        self.failed: dict[str, str] = {}  # What went wrong, by session.
        self._waiting: dict[str, None] = {}
        self._arrived = anyio.Event()

    def look_at(self, id: str) -> None:
        """Have a session read what is new in its transcript and its MEMORY.md."""
        self._waiting[id] = None
        self._arrived.set()

    def settle_later(self, session: Session) -> None:
        if session.unsettled:
            self.look_at(session.id)

    def look_for_edits(self) -> None:
        for session in self._sessions.live.values():
            if session.state.memory_updates and (session.memory.unread() or not session.memory.path.exists()):
                self.look_at(session.id)

    def retry_failed(self) -> None:
        """A full disk may have room again."""
        for id in self.failed:
            self.look_at(id)

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived = anyio.Event()
            pace = Pace()
            while self._waiting:
                id = next(filter(self._sessions.is_free, self._waiting), None)
                if id is None:
                    await anyio.sleep(_BUSY_SECONDS)
                    continue
                del self._waiting[id]
                await self._try_turn(id, pace)
                await pace.rest()

    async def _try_turn(self, id: str, pace: Pace) -> None:
        before = self.failed.pop(id, None)
        try:
            await self._turn(id, pace)
        except MemdError as error:
            log.info("Session %s was skipped: %s", id, error)
        except Exception as error:
            self.failed[id] = f"memd cannot keep up with this session: {describe(error)}."
            if self.failed[id] != before:
                survive(error, f"Session {id}")

    async def _turn(self, id: str, pace: Pace) -> None:
        async with self._sessions.hold(id) as session:
            if read_some(self._sessions, session):
                self._waiting[id] = None
                return
            staged = session.state.spans_staged
            await pace.rest()
            await self._sessions.settle(session)
            await session.read_edits()
            self._sessions.announce(session)
            if session.state.spans_staged != staged:
                await pace.rest()
                self._rehearse(session)

    def _rehearse(self, session: Session) -> None:
        """Plan a compaction that nobody has asked for yet, so that its costly parts are cached."""
        wishes = self._config.compact.fill(Wishes(strategy="collapse"), session.thresholds)
        with suppress(Declined):
            plan(session.material, session.thresholds, wishes)
