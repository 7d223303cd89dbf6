"""Reading and editing a session's MEMORY.md."""

from typing import Annotated

from msgspec import Meta, Struct

from memd.core.memory import memory_facts
from memd.daemon.api import Call, Route
from memd.daemon.session import Session
from memd.store.memory_file import MAX_BYTES


class Saved(Struct, frozen=True):
    text: Annotated[str, Meta(max_length=MAX_BYTES)]


async def read(call: Call) -> object:
    """Before the first write is due, this is what the file would say; its path is then null."""
    async with call.session() as session:
        await call.engine.sessions.settle(session)
        return _report(session)


async def save(call: Call) -> object:
    """Take the edits in a copy of the file. With no edits, this only makes sure that the file exists."""
    saved = await call.body(Saved)
    async with call.session() as session:
        session.memory.absorb(saved.text)
        await session.write_memory()
        return _report(session)


def _report(session: Session) -> dict[str, str | None]:
    if session.memory.path.is_file():
        return {"path": str(session.memory.path), "text": session.memory.read()}
    return {"path": None, "text": session.memory.draft(memory_facts(session.material))}


ROUTES: list[Route] = [
    ("GET", "/v1/sessions/{id}/memory", read),
    ("POST", "/v1/sessions/{id}/memory", save),
]
