"""A thread that spans files. A fork holds only what is new, and points into the file that it came from."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from memd.core.conversation.entries import Header
from memd.core.errors import MemdError
from memd.hosts.codex.reader import recognise
from memd.hosts.decoding import mapping, string
from memd.hosts.json_lines import JsonLines, first_row
from memd.hosts.source import Batch, Json, Source


def open_fork(start: bytes, path: Path, cursor: bytes, session: str) -> Source | None:
    return Fork(path, cursor) if b'"session_meta"' in start and _base_of(path) else None


class Fork:
    """Reads the inherited stretch of each earlier file, oldest first, and then follows its own."""

    def __init__(self, path: Path, cursor: bytes) -> None:
        self._path = path
        self._done, inner = _decoded(cursor)
        self._header = JsonLines(path, b"", recognise).header
        self._parts: list[tuple[Path, int | None]] = [*reversed([*_ancestors(path)]), (path, None)]
        self._open(min(self._done, len(self._parts) - 1), inner)

    @property
    def header(self) -> Header:
        return self._lines.header if self._is_own else self._header

    @property
    def cursor(self) -> bytes:
        return msgspec.msgpack.encode((self._done, self._lines.cursor))

    def pull(self) -> Batch:
        batch = self._lines.pull()
        if batch.restarted and self._done:
            self._open(0)
            return Batch(restarted=True, more=True)
        if batch.more or self._is_own:
            return batch
        self._open(self._done + 1)
        return replace(batch, more=True)

    @property
    def _is_own(self) -> bool:
        return self._done == len(self._parts) - 1

    def _open(self, part: int, cursor: bytes = b"") -> None:
        path, end = self._parts[part]
        self._done, self._lines = part, JsonLines(path, cursor, recognise, end)


def parent_of(path: Path) -> Path | None:
    return next((parent for parent, _ in _ancestors(path)), None)


def cursor_after(path: Path, parent: Path, cursor: bytes) -> bytes | None:
    """The parent's file is the last but one that the fork reads, and the last that the parent does."""
    ends = [end for _, end in _ancestors(path)]
    part = len(ends) - 1
    done, inner = _decoded(cursor) if part else (0, cursor)
    offset = JsonLines(parent, inner, recognise).offset if done == part else None
    return msgspec.msgpack.encode((part, inner)) if offset and offset <= ends[0] else None


def _decoded(cursor: bytes) -> tuple[int, bytes]:
    """How many files are done, and the cursor in the next."""
    try:
        return msgspec.msgpack.decode(cursor, type=tuple[int, bytes]) if cursor else (0, b"")
    except msgspec.DecodeError:
        return 0, cursor  # No file can resume from it, so the first reports a restart.


def _base_of(path: Path) -> Json:
    return mapping(mapping(first_row(path).get("payload")).get("history_base"))


def _ancestors(path: Path) -> Iterator[tuple[Path, int]]:
    """Each earlier file, newest first, with the offset at which its part in this thread ends."""
    seen = [path]
    while base := _base_of(seen[-1]):
        thread, end = string(base.get("thread_id")), base.get("end_byte_offset")
        found = next((file for file in _files_of(thread, path) if file not in seen), None)
        if not (found and isinstance(end, int)):
            # A summary of the fork alone would silently lose everything before it.
            raise MemdError(f"{path} continues Codex thread {thread[:80]!r}, whose file is not beside it.")
        seen.append(found)
        yield found, end


def _files_of(thread: str, near: Path) -> Iterator[Path]:
    if not re.fullmatch(r"[\w-]{1,80}", thread):
        return
    name = f"*{thread}.jsonl"
    yield from sorted(near.parent.glob(name))
    for folder in near.parents:
        if folder.name in ("sessions", "archived_sessions"):
            yield from sorted(folder.parent.glob(f"sessions/*/*/*/{name}"))
            yield from sorted(folder.parent.glob(f"archived_sessions/{name}"))
