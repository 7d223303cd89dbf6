"""The daemon as a whole: its health, its status, and what it is to leave alone or forget."""

from typing import Annotated

from msgspec import Meta, Struct

from memd.core.errors import Conflict, MemdError
from memd.daemon import reports
from memd.daemon.api import Call, PathText, Route
from memd.store.database import damaged_copies
from memd.store.pauses import Scope
from memd.store.projects import repository_of


class _Typed(Struct, frozen=True):
    session: Annotated[str, Meta(min_length=1)]


class _Forgotten(Struct, frozen=True):
    session: str = ""
    project: PathText = ""
    everything: bool = False


async def health(call: Call) -> object:
    return reports.health()


async def status(call: Call) -> object:
    return reports.status(call.engine)


async def complete(call: Call) -> object:
    return {"id": call.engine.sessions.complete((await call.body(_Typed)).session)}


async def pause(call: Call) -> object:
    pauses = call.engine.sessions.pauses
    pauses.pause(_resolved(call, await call.body(Scope)))
    return {"paused": pauses.scopes}


async def resume(call: Call) -> object:
    sessions, named = call.engine.sessions, await call.body(Scope)
    if named.session in sessions.forgotten:
        sessions.forgotten.discard(named.session)
        return {"paused": sessions.pauses.scopes}
    scope = _resolved(call, named)
    held = [state for state in sessions.all() if sessions.paused(state)]
    sessions.pauses.resume(scope)
    for state in held:
        if state.id in sessions.live:
            call.engine.work.look_at(state.id)
    if scope != Scope() and any(sessions.paused(s) for s in held if scope.holds(s.id, s.parent, s.project)):
        raise Conflict("Another pause still holds this; `memd resume` alone lifts them all.")
    return {"paused": sessions.pauses.scopes}


async def forget(call: Call) -> object:
    body, engine = await call.body(_Forgotten), call.engine
    states = engine.sessions.store.all()
    if body.session:
        id = engine.sessions.known(body.session).id
        states, projects = [state for state in states if id in (state.id, state.parent)], []
    elif body.project.startswith("/"):
        root = repository_of(body.project)
        states = [state for state in states if state.repository == root or state.project == body.project]
        projects = [engine.projects.at(root)]
    elif body.everything:
        projects = engine.projects.all()
    else:
        raise MemdError("Give `session`, `project` as a full path, or `everything`.")
    await engine.forgetting.forget(states, projects)
    remaining = [str(path) for path in damaged_copies(engine.places.database)]
    return {"forgotten": [state.id for state in states], "remaining": remaining}


def _resolved(call: Call, scope: Scope) -> Scope:
    return Scope(session=call.engine.sessions.find(scope.session).id) if scope.session else scope


ROUTES: list[Route] = [
    ("GET", "/v1/health", health),
    ("GET", "/v1/status", status),
    ("POST", "/v1/complete", complete),
    ("POST", "/v1/pause", pause),
    ("POST", "/v1/resume", resume),
    ("POST", "/v1/forget", forget),
]
