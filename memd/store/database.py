"""Opening the database: its settings, its migrations, and what happens when it is damaged."""

import logging
import sqlite3
import time
import zlib
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import msgspec

from memd.core.errors import MemdError
from memd.store.files import private_folder

log = logging.getLogger(__name__)
T = TypeVar("T")

Database = sqlite3.Connection
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


def open_database(path: Path) -> Database:
    """A current database. One that is damaged is set aside; one from a newer memd is left untouched."""
    try:
        return _open(path)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise MemdError(f"{path} cannot be opened: {error}.") from None
        set_aside(path)
        return _open(path)


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> None:
    aside = f"{path}.corrupt-{time.time_ns()}"
    for suffix in "-wal", "-shm", "":
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(aside + suffix)
    log.error("The database is damaged. It is kept as %s, and sessions will be read again.", aside)


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def unpack(blob: bytes, type: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(blob), type=type)


def _open(path: Path) -> Database:
    private_folder(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(path)
    try:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise MemdError(f"{path} was written by a newer memd (format {version}); upgrade memd to use it.")
        db.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 1000000;"
        )
        _migrate(db, path, version)
    except BaseException:
        db.close()
        raise
    return db


def _migrate(db: Database, path: Path, version: int) -> None:
    if 0 < version < len(MIGRATIONS):
        backup = Path(f"{path}.format-{version}")
        backup.touch(mode=0o600)
        with closing(sqlite3.connect(backup)) as copy:
            db.backup(copy)
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(
            f"BEGIN; {script.read_text(encoding='utf-8')}\nPRAGMA user_version = {number}; COMMIT;"
        )
