"""Following a session whose messages are changed in place and deleted, not appended to a log."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import msgspec

from memd.core.entries import ROOT, Header, Record
from memd.hosts.opencode.reader import read_message
from memd.hosts.source import PULL_BYTES, Batch, Json


class Snapshot(NamedTuple):
    ids: list[str]  # In order, up to the first message that the model is still writing.
    load: Callable[[int], Json]  # The message at an index, as `info` and `parts`.


class Storage(Protocol):
    header: Header

    def snapshot(self) -> AbstractContextManager[Snapshot]: ...


class _Position(msgspec.Struct, array_like=True):
    count: int = 0
    ids: int = 0  # A checksum of the ids that were read; a revert changes it.
    last: int = 0  # A checksum of the last record, since a prompt's parts are written one by one.


class Following:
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
