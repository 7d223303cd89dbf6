"""The daemon's parts, joined. Routes and scheduled jobs reach everything through this."""

import math
from collections.abc import Callable
from contextlib import suppress
from os.path import expanduser, realpath
from pathlib import Path

import anyio

from memd.config import Config
from memd.daemon.faults import survive
from memd.daemon.model.caller import Caller
from memd.daemon.model.jobs import Jobs
from memd.daemon.model.lending import Lending
from memd.daemon.model.queue import Queue
from memd.daemon.recall.dreamer import Dreamer
from memd.daemon.recall.forgetting import Forgetting
from memd.daemon.recall.indexer import Indexer
from memd.daemon.recall.offers import Offers
from memd.daemon.recall.search import Search
from memd.daemon.recall.vectors import Vectors
from memd.daemon.sessions import Sessions
from memd.daemon.watcher import Watcher
from memd.daemon.work import Work
from memd.hosts import default_roots
from memd.models.providers import Provider
from memd.places import Places
from memd.store.database import Database
from memd.store.index import Index
from memd.store.insights import Insights
from memd.store.projects import Projects
from memd.store.spend import Spend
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
        self._faults_in, self._faults = anyio.create_memory_object_stream[tuple[Exception, str]](math.inf)
        self._join_model()
        self._join_recall()

    def _join_model(self) -> None:
        settings = self.config.model
        self.caller = Caller(
            Provider(settings, self.places.config.parent), Spend(self.db), settings.daily_tokens
        )
        jobs = Jobs(self.sessions, Insights(self.db), self.caller, settings)
        self.queue = Queue(self.sessions, jobs, self.caller)
        self.lending = Lending(settings.provider == "host", jobs, self.caller)

    def _join_recall(self) -> None:
        index = Index(self.db)
        self.projects = Projects(self.places.data / "projects")
        self.vectors = Vectors(self.config.recall.vectors, index, self.places.cache)
        self.indexer = Indexer(self.sessions, index, self.vectors)
        self.search = Search(index, self.indexer, self.vectors)
        self.offers = Offers(self.sessions, self.search)
        self.dreamer = Dreamer(self.sessions, self.projects, self.caller)
        self.forgetting = Forgetting(self.sessions, self.indexer, self.db, self.places, self.config.retention)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.work.run)
            tasks.start_soon(self.watcher.run)
            tasks.start_soon(self.queue.run)
            tasks.start_soon(self.vectors.load)
            with self._faults_in, self._faults:
                async for error, what in self._faults:
                    survive(error, what)

    def report(self, error: Exception, what: str) -> None:
        """Hand in a failure from a task that is not the engine's own."""
        with suppress(anyio.ClosedResourceError):
            self._faults_in.send_nowait((error, what))

    def chores(self) -> list[tuple[float, Callable[[], object]]]:
        """What is done every so many seconds. A chore may be a coroutine function."""
        return [
            (2, self.watcher.check_folders),
            (2, self.work.look_for_edits),
            (5, self.work.retry_failed),
            (5, self.indexer.catch_up),
            (30, self.queue.retry_stalled),
            (30, self.sessions.release_idle),
            (60, self.watcher.sweep),
            (600, self.forgetting.expire),
            (900, self.dreamer.dream_where_quiet),
        ]


def canonical(path: str | Path) -> Path:
    """One spelling for each file, so that a transcript named two ways is one session."""
    return Path(realpath(expanduser(path)))  # noqa: PTH111 (never raises)
