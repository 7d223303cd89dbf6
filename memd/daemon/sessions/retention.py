"""Deleting sessions: when the person says so, when they are old, and when they take too much room."""

import logging
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import anyio

from memd import config
from memd.daemon.background import Backlog, Pace
from memd.daemon.search.indexer import Indexer
from memd.daemon.sessions.registry import Sessions
from memd.places import Places
from memd.store import database
from memd.store.database import Database
from memd.store.files import signature
from memd.store.memory_file import NAME
from memd.store.projects import Project
from memd.store.sessions import Forgotten, SessionState
from memd.store.tables import Pauses, Scope

log = logging.getLogger(__name__)

_DAY = 86_400
_IN_USE_SECONDS = 3_600
_CLOCK_SLACK_SECONDS = 1.0


@dataclass
class Retention:
    """Deletes sessions from every place that holds a part of them."""

    settings: config.Retention
    places: Places
    db: Database
    sessions: Sessions
    indexer: Indexer
    pauses: Pauses
    forgotten: Forgotten
    backlog: Backlog

    def __post_init__(self) -> None:
        self._clock_offset = time.time() - time.monotonic()
        self._clock_trusted_from = 0.0

    async def forget(
        self, states: Collection[SessionState], projects: Collection[Project], *, is_one_session: bool = False
    ) -> list[Path]:
        """Delete for good. Returns the damaged databases that may still hold some of it."""
        for project in projects:
            project.delete()
        for state in states:
            self.forgotten.add(state.id)
            await self._delete(state.id)
        self.sessions.remove_strays()
        for backup in database.backups(self.places.database):
            if not is_one_session or database.may_hold(backup, {state.id for state in states}):
                backup.unlink()
        await self._scrub()
        return list(database.damaged_copies(self.places.database))

    async def expire(self) -> None:
        """Delete the least recently used sessions while they are too old, or all together too large."""
        if not self._clock_is_steady():
            return
        oldest_kept = time.time() - self.settings.days * _DAY
        for backup in database.backups(self.places.database):
            if backup.stat().st_mtime < oldest_kept:
                backup.unlink()
        deleted = await self._delete_all(self._unused_since(oldest_kept))
        while surplus := await self._surplus():
            deleted += await self._delete_all(surplus)
        if deleted:
            log.info("%d sessions were deleted under the retention settings.", deleted)

    def _unused_since(self, moment: float) -> list[SessionState]:
        """The least recently used first."""
        states = reversed(self.sessions.store.all())
        return [state for state in states if state.last_used <= moment and self._last_edited(state) <= moment]

    def _last_edited(self, state: SessionState) -> float:
        """When MEMORY.md was saved by hand, which nothing notices while its session is not loaded."""
        _, _, modified = signature(self.sessions.folder_of(state.id) / NAME) or (0, 0, 0)
        return modified / 1e9 if modified / 1e9 > state.memory_written + _CLOCK_SLACK_SECONDS else 0.0

    async def _surplus(self) -> list[SessionState]:
        """The sessions to delete so that the rest will fit.

        What a session takes of the index shows only once the index is rewritten, which is too slow to do for
        each. So each is taken to have the same share of the database as it has of the records.
        """
        files = await anyio.to_thread.run_sync(_size_of, self.places.sessions)
        in_database = database.used_bytes(self.db)
        if (excess := files + in_database - self.settings.max_megabytes * 1e6) <= 0:
            return []
        records, surplus, pace = {}, [], Pace()
        for state in self.sessions.store.all():
            records[state.id] = self.sessions.store.stored_bytes(state.id)
            await pace.rest()
        scale = in_database / max(sum(records.values()), 1)
        for state in self._unused_since(time.time() - _IN_USE_SECONDS):
            if excess > 0:
                excess -= records.get(state.id, 0) * scale + _size_of(self.sessions.folder_of(state.id))
                surplus.append(state)
                await pace.rest()
        return surplus

    async def _delete_all(self, states: list[SessionState]) -> int:
        """Returns how many were deleted. One that is used meanwhile is spared."""
        deleted = 0
        for state in states:
            if (now := self.sessions.state(state.id)) and now.last_used == state.last_used:
                await self._delete(state.id)
                deleted += 1
        if deleted:
            await self._scrub()
        return deleted

    def _clock_is_steady(self) -> bool:
        """After a leap forward every session looks old, so the clock gets a day to be put right."""
        offset, before = time.time() - time.monotonic(), self._clock_offset
        self._clock_offset = offset
        if offset - before > _DAY:
            self._clock_trusted_from = time.monotonic() + _DAY
        return time.monotonic() >= self._clock_trusted_from

    async def _delete(self, id: str) -> None:
        async with self.indexer.without(id):
            await self.sessions.remove(id)
            self.pauses.resume(Scope(session=id))
            self.backlog.discard(id)

    async def _scrub(self) -> None:
        await self.indexer.purge()
        await Pace().through(database.shrink(self.db))


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("[!.]*") if path.is_file())
