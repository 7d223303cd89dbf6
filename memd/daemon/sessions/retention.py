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
from memd.store.projects import Project
from memd.store.sessions import Forgotten, SessionState
from memd.store.tables import Pauses, Scope

log = logging.getLogger(__name__)

_DAY = 86_400
_IN_USE_SECONDS = 3_600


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

    async def forget(self, states: Collection[SessionState], projects: Collection[Project]) -> list[Path]:
        """Delete for good. Returns the damaged databases that may still hold some of it."""
        for project in projects:
            project.delete()
        for state in states:
            self.forgotten.add(state.id)
            await self._delete(state.id)
        for backup in database.backups(self.places.database):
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
        files, deleted = await anyio.to_thread.run_sync(_size_of, self.places.sessions), 0
        for state in reversed(self.sessions.store.all()):
            crowded = files + database.used_bytes(self.db) > self.settings.max_megabytes * 1e6
            if state.last_used > (time.time() - _IN_USE_SECONDS if crowded else oldest_kept):
                break
            files -= _size_of(self.sessions.folder_of(state.id))
            await self._delete(state.id)
            deleted += 1
            if crowded:
                await self.indexer.purge()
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
        async with self.indexer.without(id):
            await self.sessions.remove(id)
            self.pauses.resume(Scope(session=id))
            self.backlog.discard(id)

    async def _scrub(self) -> None:
        await self.indexer.purge()
        await Pace().through(database.shrink(self.db))


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("[!.]*") if path.is_file())
