"""The daemon's parts, joined. Routes and scheduled jobs reach everything through this."""

from collections.abc import Callable
from os.path import expanduser, realpath
from pathlib import Path

import anyio

from memd.config import Config
from memd.daemon.sessions import Sessions
from memd.daemon.watcher import Watcher
from memd.daemon.work import Work
from memd.hosts import default_roots
from memd.places import Places
from memd.store.database import Database
from memd.store.vocabulary import load_counter


class Engine:
    def __init__(self, places: Places, config: Config, db: Database) -> None:
        self.places = places
        self.config = config
        self.db = db
        self.count = load_counter(places.cache)
        self.sessions = Sessions(db, places.sessions, config, self.count)
        self.work = Work(self.sessions, config)
        roots = default_roots() if config.watch.roots is None else config.watch.roots
        self.watcher = Watcher(map(canonical, roots), self.sessions, self.work)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.work.run)
            tasks.start_soon(self.watcher.run)

    def chores(self) -> list[tuple[float, Callable[[], object]]]:
        """What is done every so many seconds. A chore may be a coroutine function."""
        return [
            (2, self.watcher.check_folders),
            (2, self.work.look_for_edits),
            (30, self.sessions.release_idle),
            (60, self.watcher.sweep),
        ]


def canonical(path: str | Path) -> Path:
    """One spelling for each file, so that a transcript named two ways is one session."""
    return Path(realpath(expanduser(path)))  # noqa: PTH111 (never raises)
