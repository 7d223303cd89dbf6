"""Following an OpenCode session, whose messages change in place, in its live database or in an export."""

import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from memd.core.conversation.entries import ROOT, Header, Record
from memd.core.errors import MemdError, NotFound
from memd.hosts.decoding import mapping, objects, string
from memd.hosts.files import fingerprint, opened
from memd.hosts.opencode.reader import read_message
from memd.hosts.source import PULL_BYTES, Batch, Json, NotYet

SIGNATURE = b"SQLite format 3\0"
_BUSY_SECONDS = 0.2
# The plugin gives this title to the sessions in which it borrows the person's model.
_OBSERVED = "title != 'memd: temporary'"
OPENING = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:info"\s*:\s*\{|messages"\s*:\s*\[\s*\{\s*"(?:info|parts)")'
)


class Snapshot(NamedTuple):
    """A session's messages at one moment."""

    ids: list[str]  # In order, up to the first message that the model is still writing.
    load: Callable[[int], Json]  # The message at an index, as `info` and `parts`.


class Storage(Protocol):
    """Where a session's messages are kept."""

    header: Header

    def snapshot(self) -> AbstractContextManager[Snapshot]: ...


class _Position(msgspec.Struct, array_like=True):
    count: int = 0
    ids: int = 0  # A checksum of the ids that were read; a revert changes it.
    last: int = 0  # A checksum of the last record, since a prompt's parts are written one by one.


class Following:
    """A source that reads what a storage has gained since its cursor."""

    def __init__(self, storage: Storage, cursor: bytes) -> None:
        self._storage = storage
        try:
            self._at = msgspec.msgpack.decode(cursor, type=_Position) if cursor else _Position()
        except msgspec.DecodeError:
            self._at = _Position(ids=-1)

    @property
    def header(self) -> Header:
        return self._storage.header

    @property
    def cursor(self) -> bytes:
        return msgspec.msgpack.encode(self._at)

    def pull(self) -> Batch:
        with self._storage.snapshot() as snapshot:
            restarted = _checksum(snapshot.ids[: self._at.count]) != self._at.ids
            at = _Position() if restarted else msgspec.structs.replace(self._at)
            records, broken, size = [], 0, 0
            for index in range(max(at.count - 1, 0), len(snapshot.ids)):
                record, sound = self._read(snapshot, index)
                checksum = zlib.crc32(msgspec.msgpack.encode(record))
                if index < at.count and checksum == at.last:
                    continue
                records.append(record)
                broken += not sound
                at.count, at.last = index + 1, checksum
                if (size := size + sum(entry.size for entry in record.entries)) >= PULL_BYTES:
                    break
        at.ids = _checksum(snapshot.ids[: at.count])
        self._at = at
        return Batch(records, restarted, at.count < len(snapshot.ids), broken)

    def _read(self, snapshot: Snapshot, index: int) -> tuple[Record, bool]:
        id, parent = snapshot.ids[index], snapshot.ids[index - 1] if index else ROOT
        try:
            return read_message(snapshot.load(index), id, parent, self.header), True
        except msgspec.ValidationError:
            return Record(id, parent=parent), False


def _checksum(ids: list[str]) -> int:
    return zlib.crc32("".join(ids).encode())


def changed_since(path: Path, since: float) -> list[str]:
    with _reading(path) as db:
        rows = db.execute(f"SELECT id FROM session WHERE time_updated >= ? AND {_OBSERVED}", [since * 1000])
        return [id for (id,) in rows]


class Database:
    """The live database, opened read-only and only for a moment at a time."""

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


class Export:
    """The JSON document that `opencode export` writes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: int | None = None
        self._refresh()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        self._refresh()
        yield Snapshot(_ids(self._messages), self._messages.__getitem__)

    def _refresh(self) -> None:
        with opened(self._path) as file:
            version = fingerprint(file, file.seek(0, 2))
            if version == self._version:
                return
            file.seek(0)
            document = next((found for found, _ in objects(file.read())), None)
        if document is None:
            raise NotYet(f"{self._path} is an OpenCode export that is cut short or damaged.")
        info, messages = mapping(document.get("info")), document.get("messages")
        if not (string(info.get("id")) and isinstance(messages, list)):
            raise MemdError(f"{self._path} is not a transcript of an agent that memd knows.")
        self.header = Header(
            "opencode", info["id"], string(info.get("directory")), string(info.get("parentID"))
        )
        self._messages: list[Json] = [mapping(message) for message in messages]
        self._version = version


def _ids(messages: list[Json]) -> list[str]:
    """Tools that publish transcripts blank some ids, and a repeated id would read as a rewind."""
    ids: dict[str, None] = {}
    for at, message in enumerate(messages):
        id = string(mapping(message.get("info")).get("id"))
        ids[id if id and id not in ids else f"{id}#{at}"] = None
    return list(ids)
