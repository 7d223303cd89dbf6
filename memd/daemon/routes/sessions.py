"""Opening a session, feeding it, and compacting it."""

from typing import Annotated

from msgspec import Meta, Struct

from memd.core.errors import MemdError
from memd.core.secrets import mask
from memd.daemon import compacting, pushes
from memd.daemon.api import Call, PathText, Route
from memd.daemon.engine import canonical
from memd.daemon.following import catch_up
from memd.daemon.reports import session_report
from memd.daemon.session import Session
from memd.store.sessions import SessionState

Tokens = Annotated[int, Meta(ge=1_000, le=100_000_000)]


class Opening(Struct, frozen=True):
    transcript: PathText | None = None
    id: str | None = None  # With a transcript that is a database: which of its sessions.
    window: Tokens | None = None
    max_output: Annotated[int, Meta(gt=0, le=100_000_000)] | None = None
    threshold: Tokens | None = None
    project: PathText | None = None


class SteppedAside(Struct, frozen=True):
    reason: Annotated[str, Meta(max_length=100_000)]


async def open_session(call: Call) -> object:
    body, sessions = await call.body(Opening), call.engine.sessions
    sessions.admit(body.project or "")
    async with sessions.hold(_opened(call, body).id) as session:
        sessions.move_to(session, body.project or session.state.project)
        told = {"window": body.window, "max_output": body.max_output, "host_threshold": body.threshold}
        session.update(**{field: value for field, value in told.items() if value})
        await catch_up(sessions, session)
        return await _report(call, session)


async def describe(call: Call) -> object:
    async with call.session() as session:
        return await _report(call, session)


async def push(call: Call) -> object:
    body = await call.body(pushes.Push)
    async with call.session() as session:
        call.engine.sessions.require_running(session.state)
        await pushes.push(session, body)
        return await _report(call, session)


async def compact(call: Call) -> object:
    return await compacting.compact(call.engine, call.session_id, await call.body(compacting.CompactRequest))


async def declined(call: Call) -> object:
    """A shim says why it left a compaction to its host."""
    body = await call.body(SteppedAside)
    call.engine.sessions.commits.decline(call.session_id, mask(body.reason)[:200])
    return {}


def _opened(call: Call, body: Opening) -> SessionState:
    if body.transcript:
        if not body.transcript.startswith(("/", "~")):
            raise MemdError("Give the transcript's full path; the daemon does not share your folder.")
        path = canonical(body.transcript)
        state = call.engine.sessions.for_transcript(path, body.id or "")
        call.engine.watcher.register(path)
        return state
    if body.id is None:
        raise MemdError("Give `transcript`, a path to follow, or `id`, a name for pushed messages.")
    return call.engine.sessions.for_pushes(body.id, body.project or "")


async def _report(call: Call, session: Session) -> object:
    await call.engine.sessions.settle(session)
    return session_report(call.engine, session.state)


ROUTES: list[Route] = [
    ("POST", "/v1/sessions", open_session),
    ("GET", "/v1/sessions/{id}", describe),
    ("POST", "/v1/sessions/{id}/messages", push),
    ("POST", "/v1/sessions/{id}/compact", compact),
    ("POST", "/v1/sessions/{id}/declined", declined),
]
