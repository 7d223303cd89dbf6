"""Deleting sessions: when the person says so, when they are old, and when they take too much room."""

import logging
import time
from collections.abc import Collection
from pathlib import Path

import anyio

from memd.config import Retention
from memd.daemon.pacing import Pace
from memd.daemon.recall.indexer import Indexer
from memd.daemon.sessions import Sessions
from memd.places import Places
from memd.store import database
from memd.store.database import Database
from memd.store.projects import Project
from memd.store.sessions import SessionState

log = logging.getLogger(__name__)

_DAY = 86_400
_IN_USE_SECONDS = 3_600


class Forgetting:
    def __init__(
        self, sessions: Sessions, indexer: Indexer, db: Database, places: Places, retention: Retention
    ) -> None:
        self._sessions = sessions
        self._indexer = indexer
        self._db = db
        self._places = places
        self._retention = retention
        self._clock_offset = time.time() - time.monotonic()
        self._clock_trusted_from = 0.0

    async def forget(self, states: Collection[SessionState], projects: Collection[Project]) -> None:
        for project in projects:
            project.delete()
        for state in states:
            self._sessions.forgotten.add(state.id)
            await self._delete(state.id)
        for backup in database.backups(self._places.database):
            backup.unlink()
        await self._scrub()

    async def expire(self) -> None:
        """Delete the least recently used sessions while they are too old, or all together too large."""
        if not self._clock_is_steady():
            return
        oldest_kept = time.time() - self._retention.days * _DAY
        for backup in database.backups(self._places.database):
            if backup.stat().st_mtime < oldest_kept:
                backup.unlink()
        files, deleted = await anyio.to_thread.run_sync(_size_of, self._places.sessions), 0
        for state in reversed(self._sessions.store.all()):
            crowded = files + database.used_bytes(self._db) > self._retention.max_megabytes * 1e6
            if state.last_used > (time.time() - _IN_USE_SECONDS if crowded else oldest_kept):
                break
            files -= _size_of(self._sessions.folder_of(state.id))
            await self._delete(state.id)
            deleted += 1
            if crowded:
                await self._indexer.purge()
        if deleted:
            await self._scrub()
            log.info("%d sessions were deleted under the retention settings.", deleted)

    def _clock_is_steady(self) -> bool:
        """After a leap forward every session looks old, so the clock gets a day to be put right."""
        offset, before = time.time() - time.monotonic(), self._clock_offset
        self._clock_offset = offset
        if offset - before > _DAY:
            self._clock_trusted_from = time.monotonic() + _DAY
        return time.monotonic() >= self._clock_trusted_from

    async def _delete(self, id: str) -> None:
        async with self._indexer.without(id):
            await self._sessions.remove(id)

    async def _scrub(self) -> None:
        await self._indexer.purge()
        await Pace().through(database.shrink(self._db))


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("[!.]*") if path.is_file())
