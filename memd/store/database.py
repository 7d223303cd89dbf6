"""Opening the database: its settings, its migrations, and what happens when it is damaged."""

import logging
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator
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

_SHRINK_PAGES = 200


def open_database(path: Path) -> Database:
    """A current database. One that is damaged is set aside; one from a newer memd is left untouched."""
    try:
        return _open(path)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise MemdError(f"{path} cannot be opened: {error}.") from None
        set_aside(path)
        return _open(path)


def needs_migration(path: Path) -> bool:
    """Whether an older memd wrote the database. Changes nothing, so it is safe beside a running daemon."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            return bool(0 < db.execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS))
    except sqlite3.Error:
        return False


class Damaged(sqlite3.DatabaseError):
    """SQLite found nothing wrong with a row, yet its bytes are not what was written."""


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Damaged) or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> None:
    aside = f"{path}.corrupt-{time.time_ns()}"
    for suffix in "-wal", "-shm", "":
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(aside + suffix)
    log.error("The database is damaged. It is kept as %s, and sessions will be read again.", aside)


def backups(path: Path) -> list[Path]:
    """The copies that were made before migrations."""
    return sorted(path.parent.glob(f"{path.name}.format-*"))


def may_hold(backup: Path, sessions: Collection[str]) -> bool:
    try:
        with closing(sqlite3.connect(f"{backup.absolute().as_uri()}?immutable=1", uri=True)) as db:
            return any(id in sessions for (id,) in db.execute("SELECT id FROM sessions"))
    except sqlite3.Error:
        return True


def damaged_copies(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.name}.corrupt-*"))


def used_bytes(db: Database) -> int:
    pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    return int(db.execute(f"SELECT (page_count - freelist_count) * page_size FROM {pages}").fetchone()[0])


def shrink(db: Database) -> Iterator[None]:
    """Give back the space of deleted rows, a step at a time, and empty the log that still holds them."""
    for _ in range(0, db.execute("PRAGMA freelist_count").fetchone()[0], _SHRINK_PAGES):
        db.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
        yield
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def unpack(blob: bytes, type: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(zlib.decompress(blob), type=type)
    except (zlib.error, TypeError, ValueError):
        raise Damaged("a stored value cannot be read") from None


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
