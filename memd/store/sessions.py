"""Sessions and their records, and what outlasts the database: where each came from, and which to forget."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec

from memd.core.compaction.working_size import Saving
from memd.core.conversation.entries import Record
from memd.core.errors import NotFound
from memd.core.handover.timing import Tries
from memd.core.memory.document import Mark
from memd.store.database import Database, pack, unpack
from memd.store.files import write_whole

_NAME = "origin.json"
_FIELDS = "id", "host", "project", "repository", "parent", "transcript", "member", "short_id"


class SessionState(msgspec.Struct, omit_defaults=True):
    """What is known about a session without loading its records."""

    id: str
    host: str
    project: str = ""
    parent: str = ""
    transcript: str = ""  # Empty for pushed messages.
    member: str = ""  # Which session of the transcript, when that is a database of many.
    short_id: str = ""  # A start of the id that named no other session when this one began.
    title: str = ""
    host_title: str = ""
    is_work: bool = False  # More than a greeting or a passing question, and no subagent.
    worked: float = 0.0  # When something was last said or done in it.
    continues: str = ""  # The session whose hand-over it was given.
    cursor: bytes = b""
    reader_version: int = 0  # Of the readers that made its records.
    history_lost: bool = False  # With a database, so that its MEMORY.md knows more than its records.
    messages: int = 0  # How many have been pushed.
    behind: bool = False  # Records are stored, or waiting, that the figures below do not reflect.
    broken_lines: int = 0
    window: int = 0
    max_output: int = 0
    host_threshold: int = 0
    fold_at: int = 0
    working_tokens: int = 0  # The working size, where it is in force and the host has not allowed for it.
    saving: Saving | None = None  # What a working size would have saved.
    last_used: float = 0.0  # When it last grew, or was read or edited.
    last_written: float = 0.0  # By its agent; for an old transcript, long before memd first read it.
    context_tokens: int = 0
    peak_tokens: int = 0
    spans_staged: int = 0
    spans_waiting: int = 0  # For a model.
    indexed: float = 0.0  # What `last_used` was when the search index was last complete.
    repository: str = ""  # The folder that stands for the project, shared by its worktrees.
    memory_updates: int = 0
    memory_written: float = 0.0
    memory_history: tuple[int, ...] = ()  # How many entries there were at each recent update.
    memory_mark: Mark | None = None
    problem: str = ""  # Why its transcript cannot be read.
    memory_problem: str = ""  # Why its MEMORY.md cannot be read or written.
    memory_notice: str = ""  # How the result of its last save differs from what was typed.
    viewed: float = 0.0  # When a request was last shaped, and so when the prompt cache was last used.
    own_summary: float = 0.0  # When its host last compacted with a summary that was not memd's.
    failures: int = 0  # Automatic compactions that have failed in a row.
    side_requests: bool = False  # Its shim, or its program, has offered to carry them.
    handover_written: float = 0.0  # When the newest on its branch was.
    handover_tries: Tries = msgspec.field(default_factory=Tries)


class SessionStore:
    """The tables of sessions and of their records."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, state: SessionState) -> None:
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?)", _row(state))

    def save(self, state: SessionState, batches: Sequence[bytes] = (), *, restart: bool = False) -> None:
        """Store packed records together with the cursor that follows them, so that none is read twice.

        A session that has been deleted meanwhile stays deleted.
        """
        with self._db:
            self._db.execute(
                "UPDATE sessions SET project = ?2, transcript = ?3, last_used = ?4, state = ?5 WHERE id = ?1",
                _row(state),
            )
            if restart:
                self._db.execute("DELETE FROM batches WHERE session = ?", (state.id,))
            for batch in batches:
                self._db.execute("INSERT INTO batches (session, records) VALUES (?, ?)", (state.id, batch))

    def stored_bytes(self, id: str) -> int:
        """The size of a session's packed records."""
        query = "SELECT total(length(records)) FROM batches WHERE session = ?"
        return int(self._db.execute(query, (id,)).fetchone()[0])

    def delete(self, id: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM sessions WHERE id = ?", (id,))

    def batches(self, id: str) -> Iterator[list[Record]]:
        """No query stays open between batches, so a caller may pause there."""
        for row in self.batch_rows(id):
            yield unpack(self.batch(id, row), list[Record])

    def batch_rows(self, id: str) -> list[int]:
        query = "SELECT id FROM batches WHERE session = ? ORDER BY id"
        return [row for (row,) in self._db.execute(query, (id,))]

    def batch(self, id: str, row: int) -> bytes:
        query = "SELECT records FROM batches WHERE id = ? AND session = ?"
        if not (found := self._db.execute(query, (row, id)).fetchone()):
            raise NotFound(f"Session {id!r} was deleted, or read again, meanwhile.")
        return bytes(found[0])

    def get(self, id: str) -> SessionState | None:
        return next(iter(self._select("id = ?", id)), None)

    def starting(self, prefix: str) -> list[SessionState]:
        return self._select("instr(id, ?) = 1", prefix)

    def reading(self, transcript: str) -> list[SessionState]:
        return self._select("transcript = ?", transcript)

    def all(self) -> list[SessionState]:
        """The most recently used first."""
        return self._select("true")

    def _select(self, condition: str, *values: str) -> list[SessionState]:
        rows = self._db.execute(
            f"SELECT state FROM sessions WHERE {condition} ORDER BY last_used DESC", values
        )
        return [unpack(state, SessionState) for (state,) in rows]


def _row(state: SessionState) -> tuple[str, str, str, float, bytes]:
    return state.id, state.project, state.transcript, state.last_used, pack(state)


def note_origin(folder: Path, state: SessionState) -> None:
    """Note in a session's folder where it came from, so that a lost database can be built again."""
    origin = {field: getattr(state, field) for field in _FIELDS}
    write_whole(folder / _NAME, msgspec.json.encode(origin), durable=False)


def origins(sessions_folder: Path, known: Collection[str]) -> Iterator[SessionState]:
    """An empty state for each session that has a folder and is not `known`."""
    for folder in sessions_folder.glob("*"):
        with suppress(OSError, ValueError):
            if folder.name not in known:
                yield msgspec.json.decode((folder / _NAME).read_bytes(), type=SessionState)


class Forgotten:
    """The sessions that memd was told to forget, as empty files named by a hash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, id: str) -> bool:
        return self._path(id).exists()

    def add(self, id: str) -> None:
        write_whole(self._path(id), b"")

    def discard(self, id: str) -> None:
        self._path(id).unlink(missing_ok=True)

    def _path(self, id: str) -> Path:
        return self._folder / blake2b(id.encode(errors="replace"), digest_size=12).hexdigest()
