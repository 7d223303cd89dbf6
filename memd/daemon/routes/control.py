"""The daemon as a whole: its health, its status, and pausing it."""

from memd.core.errors import Conflict
from memd.daemon import reports
from memd.daemon.api import Call, Route
from memd.store.pauses import Scope


async def health(call: Call) -> object:
    return reports.health()


async def status(call: Call) -> object:
    return reports.status(call.engine)


async def pause(call: Call) -> object:
    pauses = call.engine.sessions.pauses
    pauses.pause(await scope_of(call))
    return {"paused": pauses.scopes}


async def resume(call: Call) -> object:
    sessions, scope = call.engine.sessions, await scope_of(call)
    held = [state for state in sessions.all() if sessions.paused(state)]
    sessions.pauses.resume(scope)
    for state in held:
        if state.id in sessions.live:
            call.engine.work.look_at(state.id)
    if scope != Scope() and any(sessions.paused(s) for s in held if scope.holds(s.id, s.parent, s.project)):
        raise Conflict("Another pause still holds this; `memd resume` alone lifts them all.")
    return {"paused": sessions.pauses.scopes}


async def scope_of(call: Call) -> Scope:
    scope = await call.body(Scope)
    return Scope(session=call.engine.sessions.find(scope.session).id) if scope.session else scope


ROUTES: list[Route] = [
    ("GET", "/v1/health", health),
    ("GET", "/v1/status", status),
    ("POST", "/v1/pause", pause),
    ("POST", "/v1/resume", resume),
]
