"""A session's MEMORY.md: reading it, saving an edited copy, and undoing a save."""

from dataclasses import dataclass

from msgspec import Struct
from starlette.requests import Request

from memd.core.errors import MemdError
from memd.core.memory import document
from memd.core.memory.report import Report
from memd.core.summary.memory_layout import memory_facts
from memd.daemon.server.http import body_of, route
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.session import Session, Write
from memd.store.memory_file import MAX_BYTES


class _Copy(Struct, frozen=True):
    text: str
    revision: str | None = None  # The one that it was made from. By default, the one that its marker names.


class _Undo(Struct, frozen=True):
    save: int | None = None


class Memory(Struct):
    """MEMORY.md as it is, with the outcome of its last save."""

    path: str | None  # Null before the first write is due. The text is then what the file would say.
    text: str
    revision: str | None
    report: Report | None
    undo: int | None  # The number of the save that can be undone.


@dataclass(frozen=True)
class MemoryRoutes:
    refresher: Refresher

    @route("GET", "/v1/sessions/{id}/memory")
    async def read(self, request: Request) -> Memory:
        async with self.refresher.fresh(request.path_params["id"]) as session:
            mark = session.state.memory_mark
            if mark and mark.entries != len(session.conversation.entries):
                await session.sync_memory(Write.IF_PRESENT)
            return _memory(session)

    @route("POST", "/v1/sessions/{id}/memory")
    async def save(self, request: Request) -> Memory:
        """Take the edits in a copy of the file. With no edits, this only makes sure that the file exists."""
        copy = await body_of(request, _Copy)
        if len(copy.text) > MAX_BYTES:
            raise MemdError(
                f"MEMORY.md may have {MAX_BYTES:,} characters at most, and this text has {len(copy.text):,}."
            )
        async with self.refresher.fresh(request.path_params["id"]) as session:
            return await _rewritten(session, session.memory.save(copy.text, copy.revision))

    @route("POST", "/v1/sessions/{id}/memory/undo")
    async def undo(self, request: Request) -> Memory:
        undo = await body_of(request, _Undo)
        async with self.refresher.fresh(request.path_params["id"]) as session:
            return await _rewritten(session, session.memory.undo(undo.save))


async def _rewritten(session: Session, report: Report) -> Memory:
    await session.sync_memory(Write.UPDATE)
    return _memory(session, report)


def _memory(session: Session, report: Report | None = None) -> Memory:
    file = session.memory
    path = str(file.path) if file.path.is_file() else None
    text = file.read() if path else file.draft(memory_facts(session.inputs))
    return Memory(path, text, document.parse(text)[0], file.report(report), file.saves.undoable)
