"""The daemon's wiring: the one place where its parts are made and each is given what it needs."""

import math
from collections.abc import Callable
from contextlib import suppress

import anyio

from memd.config import Config
from memd.daemon.background import Backlog, run_chores, survive
from memd.daemon.build import started_from
from memd.daemon.compaction import Compactor
from memd.daemon.evidence import Witness
from memd.daemon.hooks import Hooks
from memd.daemon.inspection import Inspector
from memd.daemon.projects.briefing import Briefings, without_recap
from memd.daemon.projects.memory import ProjectMemory
from memd.daemon.projects.takeover import Takeovers
from memd.daemon.projects.tidying import Tidier
from memd.daemon.search.expand import Expander
from memd.daemon.search.hints import Hints
from memd.daemon.search.indexer import Indexer
from memd.daemon.search.search import Search
from memd.daemon.search.vectors import Vectors
from memd.daemon.server.http import application
from memd.daemon.server.routes.compaction import CompactionRoutes
from memd.daemon.server.routes.control import ControlRoutes, ModelRoutes
from memd.daemon.server.routes.hosts import HostRoutes
from memd.daemon.server.routes.memory import MemoryRoutes
from memd.daemon.server.routes.projects import ProjectRoutes
from memd.daemon.server.routes.search import SearchRoutes
from memd.daemon.server.routes.sessions import InspectionRoutes, SessionRoutes
from memd.daemon.sessions.access import Access
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.registry import Sessions
from memd.daemon.sessions.retention import Retention
from memd.daemon.sessions.watcher import Watcher
from memd.daemon.slash_command import SlashCommand
from memd.daemon.status import Status
from memd.daemon.summariser.handovers import Handovers
from memd.daemon.summariser.jobs import Jobs, Queue
from memd.daemon.summariser.logins import HostLogins
from memd.daemon.summariser.spend import MeteredModel
from memd.daemon.view import Views
from memd.hosts import default_roots
from memd.models.providers import Provider
from memd.places import Places
from memd.store.database import Database
from memd.store.index import Index
from memd.store.projects import Projects
from memd.store.sessions import Forgotten
from memd.store.tables import Pauses, ShimContacts, Spend, Tables
from memd.store.vocabulary import load_counter


class Engine:
    """A whole daemon but for its socket: `app` answers requests while `run` does the background work."""

    def __init__(self, places: Places, config: Config, db: Database) -> None:
        count, backlog = load_counter(places.cache), Backlog()
        tables, index, pauses = Tables(db), Index(db), Pauses(db)
        forgotten, commits = Forgotten(places.data / "forgotten"), tables.commits

        access, started = Access(config, pauses), started_from(config)
        self.sessions = sessions = Sessions(
            tables, access, forgotten, places.sessions, count, started["build"]
        )
        self.refresher = refresher = Refresher(config, sessions, access, backlog)
        roots = default_roots() if config.watch.roots is None else config.watch.roots
        self.watcher = watcher = Watcher(roots, sessions, backlog.to_refresh)
        states = sessions.all()
        backlog.to_index.add(*(s.id for s in states if s.indexed != s.last_used or not index.keys(s.id)))
        backlog.to_summarise.add(*(state.id for state in states if state.spans_waiting))
        backlog.to_refresh.add(*without_recap(states, tables.recaps))

        projects = ProjectMemory(Projects(places.data / "projects", sessions.repository_moved), access)
        provider = Provider(config.model, places.config.parent)
        self.model = model = MeteredModel(provider, Spend(db), config.model.daily_tokens)
        jobs = Jobs(refresher, access, model, Handovers(config, refresher, model, projects.store))
        self.queue = queue = Queue(sessions, jobs, model, backlog.to_summarise)
        logins = HostLogins(config.model.provider == "host", refresher, jobs, model)

        briefings = Briefings(access, sessions, refresher, tables.recaps, projects)
        takeovers = Takeovers(sessions, refresher)
        self.tidier = Tidier(sessions, access, projects.store, model)

        self.vectors = vectors = Vectors(config.recall.vectors, index, places.cache)
        self.indexer = indexer = Indexer(sessions, index, vectors, backlog.to_index)
        search = Search(sessions, refresher, projects, index, indexer, vectors)
        hints = Hints(config.recall, access, refresher, projects.store, search)
        expander = Expander(sessions, refresher, projects.store, takeovers)
        self.retention = Retention(
            config.retention, places, db, sessions, indexer, pauses, forgotten, backlog
        )

        compactor = Compactor(config, access, sessions, refresher, commits, model, briefings)
        views = Views(config, access, sessions, refresher, compactor, commits)
        slash_command = SlashCommand(
            access, watcher, refresher, compactor, commits, pauses, projects, sessions, takeovers
        )
        witness = Witness(sessions, commits, ShimContacts(db))
        hooks = Hooks(access, watcher, refresher, compactor, commits, briefings, hints, slash_command)
        status = Status(
            config,
            places,
            count,
            access,
            pauses,
            commits,
            sessions,
            refresher,
            watcher,
            model,
            queue,
            vectors,
            started,
        )

        routes = [
            CompactionRoutes(access, sessions, watcher, compactor, views, hooks, commits, witness),
            HostRoutes(slash_command, witness),
            ControlRoutes(
                status, sessions, projects, pauses, forgotten, self.retention, backlog.to_refresh, refresher
            ),
            SessionRoutes(access, sessions, refresher, watcher, status),
            SearchRoutes(config, sessions, projects, search, expander, hints, views),
            ModelRoutes(config, sessions, model, logins),
            ProjectRoutes(projects, briefings, takeovers, self.tidier),
            MemoryRoutes(refresher),
            InspectionRoutes(refresher, Inspector(config.compact, access, commits, status)),
        ]
        self._faults_in, self._faults = anyio.create_memory_object_stream[tuple[Exception, str]](math.inf)
        self.app = application(routes, self._report)

    async def run(self) -> None:
        chores: list[tuple[float, Callable[[], object]]] = [  # Each is done every so many seconds.
            (2, self.watcher.poll),
            (2, self.refresher.look_for_edits),
            (5, self.refresher.retry_failed),
            (5, self.indexer.update),
            (30, self.queue.retry_stalled),
            (30, self.sessions.release_idle),
            (60, self.watcher.sweep),
            (600, self.retention.expire),
            (900, self.tidier.tidy_where_quiet),
        ]
        async with anyio.create_task_group() as tasks:
            for task in self.refresher.run, self.watcher.run, self.queue.run, self.vectors.load:
                tasks.start_soon(task)
            tasks.start_soon(run_chores, chores)
            with self._faults_in, self._faults:
                async for error, what in self._faults:
                    survive(error, what)

    def _report(self, error: Exception, what: str) -> None:
        """Bring a route's failure into `run`, where a damaged database can stop the engine."""
        with suppress(anyio.ClosedResourceError):
            self._faults_in.send_nowait((error, what))
