"""Following a JSON Lines transcript as it grows."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from memd.core.conversation.entries import Header, Record
from memd.core.errors import MemdError
from memd.hosts.decoding import objects
from memd.hosts.files import fingerprint, opened
from memd.hosts.source import PULL_BYTES, Batch, Json, NotYet, Reader

MAX_LINE_BYTES = 32 * 1024 * 1024
_PEEK_ROWS = 2000

Recognise = Callable[[Json, Path], Reader | None]


class _Position(msgspec.Struct, array_like=True):
    offset: int = 0
    skipping: bool = False  # Inside a line that is too long.
    fingerprint: int = 0


class JsonLines:
    """A source that reads one file from where it last stopped."""

    _reader: Reader

    def __init__(self, path: Path, cursor: bytes, recognise: Recognise, end: int | None = None) -> None:
        """With `end`, lines that start at or after that offset are left unread."""
        self._path = path
        self._end = end
        self._recognise = recognise
        with opened(path) as file:
            self._start(file)
        self._restarted = bool(cursor) and not self._resume(cursor)

    @property
    def header(self) -> Header:
        return self._reader.header

    @property
    def cursor(self) -> bytes:
        return _STALE if self._restarted else msgspec.msgpack.encode((self._at, self._reader))

    def pull(self) -> Batch:
        with opened(self._path) as file:
            if self._at.fingerprint != fingerprint(file, self._at.offset):
                self._start(file)
                self._restarted = True
            start = self._at.offset
            records, broken = self._read(_rows(file, self._at, self._end))
            self._at.fingerprint = fingerprint(file, self._at.offset)
            more = self._at.offset - start >= PULL_BYTES and bool(file.read(1))
        restarted, self._restarted = self._restarted, False
        return Batch(records, restarted, more, broken)

    @property
    def offset(self) -> int | None:
        """How far it has read. None if the file is no longer the one that was read."""
        with opened(self._path) as file:
            is_same = not self._restarted and self._at.fingerprint == fingerprint(file, self._at.offset)
        return self._at.offset if is_same and not self._at.skipping else None

    def skip_copy_of(self, other: "JsonLines") -> bool:
        """Go on from where `other` stands, if after their first lines this file repeats all that it read."""
        if not (end := other.offset) or other.header.project != self.header.project:
            return False
        with opened(self._path) as copy, opened(other._path) as original:
            for file in copy, original:
                file.readline(MAX_LINE_BYTES)
            while read := original.read(max(min(PULL_BYTES, end - original.tell()), 0)):
                if copy.read(len(read)) != read:
                    return False
            self._at = _Position(copy.tell(), fingerprint=fingerprint(copy, copy.tell()))
        self._reader = replace(other._reader, header=self.header)
        return True

    def _read(self, rows: Iterator[Json | None]) -> tuple[list[Record], int]:
        records, broken = [], 0
        for row in rows:
            try:
                if row is None:
                    broken += 1
                elif record := self._reader.read(row):
                    records.append(record)
            except msgspec.ValidationError:
                broken += 1
        return records, broken

    def _start(self, file: BinaryIO) -> None:
        self._reader = self._peek(file)
        self._at = _Position(fingerprint=fingerprint(file, 0))

    def _resume(self, cursor: bytes) -> bool:
        try:
            at, state = msgspec.msgpack.decode(cursor, type=tuple[_Position, msgspec.Raw])
            reader = msgspec.msgpack.decode(state, type=type(self._reader))
        except msgspec.DecodeError:
            return False
        if (reader.header.host, reader.header.id) != (self.header.host, self.header.id):
            return False
        self._at, self._reader = at, reader
        return True

    def _peek(self, file: BinaryIO) -> Reader:
        at, seen, plausible = _Position(), 0, True
        while seen < _PEEK_ROWS and at.offset < MAX_LINE_BYTES:
            start = at.offset
            for row in _rows(file, at):
                if row and (reader := self._recognise(row, self._path)):
                    return reader
                seen += 1
                plausible = plausible and row is not None and "type" in row
            if at.offset == start:
                file.seek(start)
                if plausible and file.read(PULL_BYTES).lstrip(b"\xef\xbb\xbf\0 \t\r\n")[:1] in b"{":
                    raise NotYet(f"{self._path} holds no conversation yet.")
                break
        raise MemdError(f"{self._path} is not a transcript of an agent that memd knows.")


_STALE = b"stale"  # No source can resume from this, so the next one reports the restart too.


def first_row(path: Path) -> Json:
    with opened(path) as file:
        lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
        return next((row for line in lines for row, _ in objects(line)), None) or {}


def _rows(file: BinaryIO, at: _Position, end: int | None = None) -> Iterator[Json | None]:
    """The next pull's worth of rows, moving `at` past them. `None` stands for a broken line."""
    stop = file.seek(at.offset) + PULL_BYTES
    stop = stop if end is None else min(stop, end)
    while at.offset < stop and (line := file.readline(PULL_BYTES if at.skipping else MAX_LINE_BYTES)):
        start, ended = at.offset, line.endswith(b"\n")
        if at.skipping or (not ended and len(line) == MAX_LINE_BYTES):
            if not at.skipping:
                yield None
            at.offset, at.skipping = start + len(line), not ended
        elif ended:
            at.offset += len(line)
            yield from (row for row, _ in objects(line))
        else:
            # The host is still writing this line: what is whole is read, and the rest waits.
            for row, length in objects(line):
                if row is not None:
                    at.offset = start + length
                    yield row
            return
