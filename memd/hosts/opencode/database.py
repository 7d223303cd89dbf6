"""OpenCode's live database, opened read-only and only for a moment at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from memd.core.entries import Header
from memd.core.errors import MemdError, NotFound
from memd.hosts.decoding import objects
from memd.hosts.opencode.following import Snapshot
from memd.hosts.source import Json

SIGNATURE = b"SQLite format 3\0"
_BUSY_SECONDS = 0.2
# The plugin gives this title to the sessions in which it borrows the person's model.
_OBSERVED = "title != 'memd: temporary'"


def changed_since(path: Path, since: float) -> list[str]:
    with _reading(path) as db:
        rows = db.execute(f"SELECT id FROM session WHERE time_updated >= ? AND {_OBSERVED}", [since * 1000])
        return [id for (id,) in rows]


class Database:
    def __init__(self, path: Path, session: str) -> None:
        """Without `session`, the one that the person used last."""
        self._path = path
        which = "id = :id" if session else "parent_id IS NULL"
        query = f"SELECT id, directory, parent_id FROM session WHERE {which} AND {_OBSERVED}"
        with _reading(path) as db:
            row = db.execute(f"{query} ORDER BY time_updated DESC", {"id": session}).fetchone()
        if row is None:
            raise NotFound(f"{path} holds no session{f' {session[:80]!r}' if session else ''}.")
        self.header = Header("opencode", row[0], row[1], row[2] or "")

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        session = [self.header.id]
        with _reading(self._path) as db:
            if not db.execute("SELECT 1 FROM session WHERE id = ?", session).fetchone():
                raise NotFound("The session has been deleted in OpenCode.")
            rows = db.execute(
                "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id", session
            )
            ids = [id for (id,) in rows]
            yield Snapshot(ids[: _settled(db, ids)], partial(_message, db, ids))


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS, uri=True)) as db:
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        raise MemdError(f"{path} cannot be read as OpenCode's database: {error}.") from None


def _settled(db: sqlite3.Connection, ids: list[str]) -> int:
    """Only the newest response can be under way; an unfinished one before it was cut off for good."""
    for index in reversed(range(len(ids))):
        info = _info(db, ids[index])
        if info.get("role") == "assistant":
            time = info.get("time")
            return len(ids) if isinstance(time, dict) and time.get("completed") else index
    return len(ids)


def _message(db: sqlite3.Connection, ids: list[str], index: int) -> Json:
    rows = db.execute("SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id", [ids[index]])
    return {"info": _info(db, ids[index]), "parts": [_parsed(data) for (data,) in rows]}


def _info(db: sqlite3.Connection, id: str) -> Json:
    return _parsed(db.execute("SELECT CAST(data AS BLOB) FROM message WHERE id = ?", [id]).fetchone()[0])


def _parsed(data: bytes | None) -> Json:
    return next((found for found, _ in objects(data or b"")), None) or {}
