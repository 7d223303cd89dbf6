"""Reading back what a reference stands for."""

from collections.abc import Iterable

from msgspec import Struct

from memd.core.errors import NotFound
from memd.core.memory import memory_facts
from memd.core.pages import labelled, pages
from memd.core.secrets import mask
from memd.core.spans import resolve
from memd.daemon.following import catch_up
from memd.daemon.pacing import Pace
from memd.daemon.recall.indexer import MEMORY_REF, texts_of
from memd.daemon.recall.search import PROJECT_REF
from memd.daemon.sessions import Sessions
from memd.store.projects import Projects


class Page(Struct):
    session: str
    ref: str
    page: int
    pages: int
    text: str


async def expand(sessions: Sessions, projects: Projects, id: str, ref: str, page: int) -> Page:
    """A reference may start with "SESSION:", for another session of the same project."""
    other, _, ref = ref.strip(" []").rpartition(":")
    if other and other != id:
        own, named = sessions.find(id), sessions.find(other)
        if not own.repository or named.repository != own.repository:
            raise NotFound(f"This project has no session {other[:80]!r}.")
        id = named.id
    text, count, pace = None, 0, Pace()
    for count, candidate in enumerate(pages(await _blocks(sessions, projects, id, ref)), 1):
        text = candidate if count == page else text
        await pace.rest()
    if text is None:
        raise NotFound(f"There is no page {page} of {ref}; its last is {count}.")
    return Page(id, ref, page, count, text)


async def _blocks(sessions: Sessions, projects: Projects, id: str, ref: str) -> Iterable[str]:
    async with sessions.hold(id) as session:
        await catch_up(sessions, session)
        await sessions.settle(session)
        if ref == MEMORY_REF:
            return (f"{fact.section}: {fact.text}\n" for fact in memory_facts(session.material))
        if ref == PROJECT_REF:
            project = projects.at(session.state.repository)
            return (f"{mask(line.shown)}\n" for line in (*project.memory.lines(), *project.notes.lines()))
        indexes = resolve(ref, session.conversation.spans())
        entries = session.conversation.entries[indexes.start : indexes.stop]
    return map(labelled, indexes, entries, await texts_of(entries, sessions.folder_of(id)))
