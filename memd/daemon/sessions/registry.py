"""Every session the daemon knows: finding one, opening one, and letting idle ones leave memory."""

import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

import anyio
from msgspec.structs import replace

from memd.core.errors import Conflict, Declined, MemdError, NotFound
from memd.core.text.tokens import Count
from memd.daemon.sessions import naming
from memd.daemon.sessions.access import Access, Need, Place
from memd.daemon.sessions.session import Session
from memd.hosts import open_source
from memd.hosts.files import is_start_of
from memd.store.files import signature
from memd.store.memory_file import NAME
from memd.store.projects import repository_of
from memd.store.sessions import Forgotten, SessionState, note_origin, origins
from memd.store.tables import Tables

PUSHED = "client"
IDLE_SECONDS = 10 * 60
MOST_LIVE = 128


class Sessions:
    """The registry of sessions, stored and loaded."""

    def __init__(
        self, tables: Tables, access: Access, forgotten: Forgotten, folder: Path, count: Count, build: str
    ) -> None:
        self.live: dict[str, Session] = {}
        self.store = tables.sessions
        self._tables = tables
        self._access = access
        self._forgotten = forgotten
        self._folder = folder
        self._count = count
        self._version = f"{build} {count.__qualname__}"  # Of snapshots.
        self._recover()

    def all(self) -> list[SessionState]:
        return [state for state in self.store.all() if self._access.allows(Need.READ, state)]

    def of_project(self, repository: str) -> list[SessionState]:
        """The one whose agent worked last comes first."""
        states = (state for state in self.all() if repository and state.repository == repository)
        return sorted(states, key=lambda state: -(state.worked or state.last_written or state.last_used))

    def newest(self, repository: str, besides: str = "") -> SessionState:
        """The project's last piece of real work; where there is none, its last session that has a message."""
        states = [s for s in self.of_project(repository) if s.worked and not s.parent and s.id != besides]
        if not states:
            raise NotFound(f"memd has no {'other ' * bool(besides)}session of the project in {repository}.")
        return next((state for state in states if state.is_work), states[0])

    def state(self, id: str) -> SessionState | None:
        return self.live[id].state if id in self.live else self.store.get(id)

    def known(self, id: str) -> SessionState:
        if not (state := self.state(id)):
            raise NotFound(f"There is no session {id[:80]!r}; `memd status` lists them.")
        return state

    def find(self, id: str) -> SessionState:
        """A known session, outside the ignored projects."""
        state = self.known(id)
        self._access.require(Need.READ, state)
        return state

    def family(self, id: str) -> list[SessionState]:
        """A session with its subagents, and the copies that memd 0.1 took for other sessions."""
        states = self.store.all()
        ids = {id, *(state.id for state in states if state.parent == id)}
        return [s for s in states if s.id in ids or (s.transcript and naming.is_namesake(s.id, id))]

    def complete(self, prefix: str) -> str:
        """The id that a person means. Never for programs: `ticket-4` may be gone, and `ticket-42` not."""
        if self.state(prefix) or prefix in self._forgotten:
            return prefix
        matches = self.store.starting(prefix)
        matches = [state for state in matches if state.short_id == prefix] or matches
        if len(matches) > 1:
            raise MemdError(f"{len(matches)} sessions start with {prefix!r}; give more of the id.")
        return matches[0].id if matches else prefix

    def for_transcript(self, path: Path, member: str = "") -> SessionState:
        """The session that follows a transcript, begun now if need be. Nothing is read yet."""
        for state in self.store.reading(str(path)):
            if state.member == member:
                return self.find(state.id)
        header = open_source(path, session=member).header
        self._access.require(Need.READ, Place(header.project))
        id = naming.id_for(header)
        if (held := self.store.get(id)) and held.transcript:
            followed = Path(held.transcript)
            if not followed.exists():
                return self._moved(held, path, member)
            # A session follows whichever copy has news. One that is still being copied has none.
            if member == held.member and is_start_of(path, followed):
                return self.find(id)
            if naming.is_copy(path, member, held):
                return self._moved(held, path, member)
        if held:
            id = naming.namesake_id(id, path)
        state = SessionState(id, header.host, header.project, header.parent, str(path), member)
        self._access.require(Need.FOLLOW, state)
        return self._begin(state)

    def for_pushes(self, id: str, project: str) -> SessionState:
        if not naming.is_usable(id):
            raise MemdError(
                "A session id is up to 80 letters, digits, spaces and ._-:@+=~, the first no sign."
            )
        state = self.store.get(id) or SessionState(id, PUSHED, project)
        if state.transcript:
            raise Conflict(f"Session {id!r} follows a transcript, so messages cannot be pushed to it.")
        self._access.require(Need.READ, state)
        return state if state.last_used else self._begin(state)

    def move_to(self, session: Session, project: str) -> None:
        """Its host has said which project a session belongs to."""
        if project != session.state.project:
            repository = repository_of(project)
            self._access.require(Need.READ, Place(project, repository))
            session.update(project=project, repository=repository)
            note_origin(self.folder_of(session.id), session.state)

    def repository_moved(self, old: str, new: str) -> None:
        for state in self.store.all():
            if state.repository == old:
                state.repository = new
                self.store.save(state)
                note_origin(self.folder_of(state.id), state)
                if session := self.live.get(state.id):
                    session.state.repository = new

    def is_free(self, id: str) -> bool:
        return id not in self.live or not self.live[id].lock.locked()

    def folder_of(self, id: str) -> Path:
        return self._folder / id

    @asynccontextmanager
    async def hold(self, id: str, *, touch: bool = True) -> AsyncIterator[Session]:
        """A loaded session, for the caller alone. Unless told not to `touch` it, this counts as a use.

        After a fault it is loaded afresh from what is stored.
        """
        while True:
            session = self.live.get(id) or self._wake(id)
            async with session.lock:
                if self.live.get(id) is not session:
                    continue
                try:
                    if not session.loaded:
                        await session.load()
                    if touch:
                        session.note_use()
                    yield session
                except MemdError:
                    raise
                except BaseException:
                    self.live.pop(id, None)
                    raise
                return

    @asynccontextmanager
    async def released(self, session: Session) -> AsyncIterator[None]:
        """Let go of a held session during a long wait. It may grow meanwhile, but not lose anything."""
        entries = session.conversation.entries
        length, last = len(entries), entries[-1]
        session.lock.release()
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await session.lock.acquire()
        entries = session.conversation.entries
        if self.live.get(session.id) is not session:
            raise NotFound(f"There is no session {session.id!r} any more.")
        if len(entries) < length or entries[length - 1] is not last:
            raise Declined("The session was rewound while memd waited for the model.")

    async def remove(self, id: str) -> None:
        """Delete a session's records, every row that refers to it, and its folder."""
        session = self.live.get(id)
        async with session.lock if session else nullcontext():
            self.live.pop(id, None)
            shutil.rmtree(self.folder_of(id), ignore_errors=True)
            self.store.delete(id)

    def remove_strays(self) -> None:
        """Delete the folders that belong to no session."""
        for folder in self._folder.glob("*"):
            if not self.state(folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def release_idle(self) -> None:
        """Unload the sessions that have been quiet for a while, and the quietest of too many."""
        by_age = sorted(self.live.values(), key=lambda session: session.touched, reverse=True)
        for rank, session in enumerate(by_age):
            idle = time.monotonic() - session.touched > IDLE_SECONDS
            if (idle or rank >= MOST_LIVE) and not session.lock.locked():
                del self.live[session.id]

    def _recover(self) -> None:
        """Know again the sessions of a lost database. Transcripts are reread, and clients push again."""
        for state in origins(self._folder, known={state.id for state in self.store.all()}):
            if state.id in self._forgotten:
                shutil.rmtree(self.folder_of(state.id), ignore_errors=True)
            else:
                if memory := signature(self.folder_of(state.id) / NAME):
                    state.memory_written, state.history_lost = memory[2] / 1e9, True
                self.store.add(replace(state, last_used=time.time(), behind=bool(state.transcript)))
        for state in reversed(self.store.all()):
            if not state.short_id:  # It was stored by memd 0.1.
                self.store.save(replace(state, short_id=self._short_id(state.id)))

    def _short_id(self, id: str) -> str:
        return naming.short_id(id, [state.id for state in self.store.starting(id[:8]) if state.id != id])

    def _wake(self, id: str) -> Session:
        state = self.known(id)
        if len(self.live) > MOST_LIVE:
            self.release_idle()
        self.live[id] = Session(state, self.folder_of(id), self._tables, self._count, self._version)
        return self.live[id]

    def _begin(self, state: SessionState) -> SessionState:
        if state.id in self._forgotten or state.parent in self._forgotten:
            raise Declined(f"memd was told to forget this session; `memd resume {state.id}` lifts that.")
        state.repository = state.repository or repository_of(state.project)
        self._access.require(Need.READ, state)
        state.short_id = state.short_id or self._short_id(state.id)
        note_origin(self.folder_of(state.id), state)
        state.last_used = time.time()
        self.store.add(state)
        return state

    def _moved(self, state: SessionState, path: Path, member: str) -> SessionState:
        if session := self.live.get(state.id):
            state, session.source = session.state, None
        state.transcript, state.member = str(path), member
        self.store.save(self._begin(state))
        return state
