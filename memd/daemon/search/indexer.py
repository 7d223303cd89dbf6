"""Keeping the search index in step with the sessions, in small steps and without holding any of them."""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import anyio

from memd.core.conversation.entries import Entry, Kind, Origin
from memd.core.conversation.spans import PAGE_BYTES, Span, entry_ref, label, labelled
from memd.core.errors import MemdError
from memd.core.memory.document import without_comments
from memd.core.summary.layout import span_author, span_summary
from memd.core.text.clipping import pieces
from memd.core.text.marker import CONTEXT_TAG, RECALLED, compaction_id_in
from memd.core.text.secrets import mask
from memd.daemon.background import Pace, Pending, stage
from memd.daemon.search.vectors import Vectors
from memd.daemon.sessions.registry import Sessions
from memd.daemon.sessions.session import Session
from memd.store.index import Index, Passage
from memd.store.spills import full_text

MEMORY_REF = "memory"

_MEMORY_PART = 0
_PASSAGE_BYTES = 4_000
_MEMORY_PASSAGE_BYTES = 600


class Indexer:
    """Indexes the sessions that are `stale`."""

    def __init__(self, sessions: Sessions, index: Index, vectors: Vectors, stale: Pending) -> None:
        self._sessions = sessions
        self._index = index
        self._vectors = vectors
        self._lock = anyio.Lock()
        self._stale = stale

    async def update(self, only: Collection[str] | None = None) -> None:
        for id in [id for id in self._stale if only is None or id in only]:
            async with self._lock:
                if id in self._stale:
                    await self._index_session(id)
        async with self._lock:
            await self._vectors.fill()

    def is_current(self, ids: Collection[str]) -> bool:
        return not any(id in self._stale for id in ids)

    @asynccontextmanager
    async def without(self, id: str) -> AsyncIterator[None]:
        """Take a session out of the index, and keep it out while the caller deletes it."""
        async with self._lock:
            for part in self._index.keys(id):
                await Pace().through(self._index.drop(id, part))
            yield

    async def purge(self) -> None:
        """Leave no trace of what has been taken out."""
        async with self._lock:
            if self._index.is_worn():
                self._index.clear()
                self._stale.add(*(state.id for state in self._sessions.all()))
            else:
                await Pace().through(self._index.purge())

    async def _index_session(self, id: str) -> None:
        with suppress(MemdError, OSError):  # It has gone, or says in `status` why it cannot be read.
            async with self._sessions.hold(id, touch=False) as session:
                await stage(session.conversation)
                spans, as_of = session.conversation.spans(), _version(session)
            held, pace = self._index.keys(id), Pace()
            for part in held.keys() - range(len(spans) + 1):
                await pace.through(self._index.drop(id, part))
            for span in spans:
                await self._index_span(session, span, held.get(span.number), pace)
                await pace.rest()
            await self._index_memory(session, held.get(_MEMORY_PART), pace)
            async with self._sessions.hold(id, touch=False) as session:
                if as_of != _version(session):
                    return
                session.update(indexed=session.state.last_used)
        self._stale.discard(id)

    async def _index_span(self, session: Session, span: Span, held: str | None, pace: Pace) -> None:
        summary = ""
        # A digest only repeats its entries, so it is worth indexing just for its vector.
        if self._vectors.enabled or span_author(session.inputs, span) != "code":
            async with session.lock:  # The ledger is read, to which its holder may be adding.
                summary = span_summary(session.inputs, span)
        if (key := _key(span.key, str(span.start), summary)) != held:
            texts = await texts_of(span.entries, self._sessions.folder_of(session.id))
            passages = _passages(session.id, span, summary, texts)
            await pace.through(self._index.replace(session.id, span.number, key, passages))

    async def _index_memory(self, session: Session, held: str | None, pace: Pace) -> None:
        text = (
            mask(without_comments(session.memory.read()).partition("\n")[2])
            if session.memory.path.is_file()
            else ""
        )
        if (key := _key(text)) != held:
            parts = pieces(text.strip(), _MEMORY_PASSAGE_BYTES)
            passages = ((Passage(session.id, MEMORY_REF, "memory", 1, part), True) for part in parts)
            await pace.through(self._index.replace(session.id, _MEMORY_PART, key, passages))


async def texts_of(entries: Collection[Entry], folder: Path) -> list[str]:
    """Each entry's text, with any output that its host spilled to a file."""
    return [
        await anyio.to_thread.run_sync(full_text, entry, folder) if entry.spilled else entry.text
        for entry in entries
    ]


def _passages(session: str, span: Span, summary: str, texts: list[str]) -> Iterator[tuple[Passage, bool]]:
    if summary:
        yield Passage(session, span.ref, "span", 1, summary), True
    for index, (entry, text) in enumerate(zip(span.entries, texts, strict=True), span.start):
        if _is_memds_own(entry):
            continue
        for number, page in enumerate(pieces(labelled(index, entry, text), PAGE_BYTES), 1):
            body = page.partition("\n")[2] if number == 1 else page
            for piece in pieces(body.strip(), _PASSAGE_BYTES):
                yield Passage(session, entry_ref(index), label(entry), number, piece), False


def _is_memds_own(entry: Entry) -> bool:
    if entry.kind is Kind.CALL:
        return "memd" in entry.name
    if entry.origin is Origin.PERSON:  # Whatever they pasted, they may have written around it.
        return False
    opening = entry.text[:100]  # Codex puts a line or two in front of a tool's result.
    return RECALLED in opening or opening.startswith(f"<{CONTEXT_TAG}>") or bool(compaction_id_in(entry.text))


def _version(session: Session) -> tuple[object, ...]:
    return session.state.last_used, session.state.memory_written


def _key(*texts: str) -> str:
    return blake2b("\0".join(texts).encode(), digest_size=12).hexdigest()
