"""The daemon as a whole: its health and status, what it is to leave alone or forget, and its model."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request

from memd.config import Config
from memd.core.errors import Conflict, MemdError
from memd.core.handover.timing import CACHE_READ
from memd.daemon.background import Pending
from memd.daemon.projects.memory import PathText, ProjectMemory
from memd.daemon.server.http import body_of, route
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.registry import Sessions
from memd.daemon.sessions.retention import Retention
from memd.daemon.status import Status
from memd.daemon.summariser.logins import HostLogins, Offer
from memd.daemon.summariser.spend import MeteredModel
from memd.models import model as models
from memd.store.projects import Project, repository_of
from memd.store.sessions import Forgotten, SessionState
from memd.store.tables import Pauses, Scope

_PROBE = models.Request("Answer in one word.", "Are you there?", max_tokens=16)
_HISTORY_DAYS = 30
_CATCH_UP_SECONDS = 2


class _Prefix(Struct, frozen=True):
    session: Annotated[str, Meta(min_length=1)]


class _Folder(Struct, frozen=True):
    project: PathText


class _ToForget(Struct, frozen=True):
    session: str = ""
    project: PathText = ""
    everything: bool = False
    remembered: bool = False  # With a session: also the lines that its agent saved in project memory.


@dataclass(frozen=True)
class ControlRoutes:
    status: Status
    sessions: Sessions
    projects: ProjectMemory
    pauses: Pauses
    forgotten: Forgotten
    retention: Retention
    to_refresh: Pending
    refresher: Refresher

    @route("GET", "/v1/health")
    async def health(self, request: Request) -> object:
        return self.status.health()

    @route("GET", "/v1/status")
    async def report(self, request: Request) -> object:
        return self.status.of_daemon()

    @route("POST", "/v1/complete")
    async def complete(self, request: Request) -> object:
        id = self.sessions.complete((await body_of(request, _Prefix)).session)
        return {"id": id, "known": self.sessions.state(id) is not None}

    @route("POST", "/v1/projects/newest")
    async def newest(self, request: Request) -> object:
        project = self.projects.in_folder((await body_of(request, _Folder)).project)
        await self.refresher.catch_up(self.sessions.of_project(project.root), _CATCH_UP_SECONDS)
        return self.status.of_session(self.sessions.newest(project.root))

    @route("POST", "/v1/pause")
    async def pause(self, request: Request) -> object:
        self.pauses.pause(self._checked(await body_of(request, Scope)))
        return {"paused": self.pauses.scopes}

    @route("POST", "/v1/resume")
    async def resume(self, request: Request) -> object:
        scope = await body_of(request, Scope)
        if scope.session in self.forgotten:
            self.forgotten.discard(scope.session)
            return {"paused": self.pauses.scopes}
        self.pauses.resume(self._checked(scope))
        named = [state for state in self.sessions.all() if scope.holds(state.id, state.parent, state.project)]
        self.to_refresh.add(*(state.id for state in named if state.id in self.sessions.live))
        if any(self.pauses.hold(state.id, state.parent, state.project) for state in named):
            raise Conflict("Another pause still holds this; `memd resume` alone lifts them all.")
        return {"paused": self.pauses.scopes}

    @route("POST", "/v1/forget")
    async def forget(self, request: Request) -> object:
        body = await body_of(request, _ToForget)
        states, projects = self._to_forget(body)
        remaining = await self.retention.forget(states, projects, is_one_session=bool(body.session))
        ids = [state.id for state in states]
        saved = self.projects.saved_by({body.session, *ids}, delete=body.remembered) if body.session else []
        return {"forgotten": ids, "remaining": list(map(str, remaining)), "remembered": saved}

    def _to_forget(self, body: _ToForget) -> tuple[list[SessionState], list[Project]]:
        if body.session:
            if not (body.remembered and body.session in self.forgotten):  # Its lines can be asked for later.
                self.sessions.known(body.session)
            return self.sessions.family(body.session), []
        if body.project.startswith("/"):
            project = self.projects.store.at(repository_of(body.project))
            states = self.sessions.store.all()
            return [s for s in states if s.repository == project.root or s.project == body.project], [project]
        if body.everything:
            return self.sessions.store.all(), self.projects.store.all()
        raise MemdError("Give `session`, `project` as a full path, or `everything`.")

    def _checked(self, scope: Scope) -> Scope:
        return Scope(session=self.sessions.find(scope.session).id) if scope.session else scope


_Tokens = Annotated[int, Meta(ge=0, le=10**9)]


class _Answer(Struct, frozen=True):
    text: str = ""
    stop_reason: str | None = None
    tokens: _Tokens | None = None  # Input and output together.
    cached_tokens: _Tokens | None = None  # Those of them that were read from the cache.
    output_tokens: _Tokens | None = None
    error: str | None = None

    @property
    def reply(self) -> models.Reply:
        saved = round(min(self.cached_tokens or 0, self.tokens or 0) * (1 - CACHE_READ))
        tokens = (self.tokens or 0) - saved
        return models.Reply(self.text, self.stop_reason or "end_turn", tokens, self.output_tokens or 0)


@dataclass(frozen=True)
class ModelRoutes:
    config: Config
    sessions: Sessions
    model: MeteredModel
    logins: HostLogins

    @route("POST", "/v1/model/check")
    async def check(self, request: Request) -> object:
        problem = None
        if self.model.provider.serves():
            try:
                await self.model.ask(_PROBE)
            except MemdError as error:
                problem = str(error)
        return {"provider": self.config.model.provider, "problem": problem}

    @route("GET", "/v1/model/spend")
    async def spend(self, request: Request) -> object:
        return {"days": [{"day": day, "tokens": n} for day, n in self.model.spend.history(_HISTORY_DAYS)]}

    @route("POST", "/v1/sessions/{id}/jobs/next")
    async def next_job(self, request: Request) -> object:
        return await self.logins.lease(request.path_params["id"], await body_of(request, Offer))

    @route("POST", "/v1/sessions/{id}/jobs/{job}")
    async def hand_in(self, request: Request) -> object:
        answer = await body_of(request, _Answer)
        id, job = self.sessions.find(request.path_params["id"]).id, request.path_params["job"]
        if answer.error is not None:
            await self.logins.failed(id, job, answer.error)
        else:
            await self.logins.answered(id, job, answer.reply)
        return {}
