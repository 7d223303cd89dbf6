"""Where each session came from, noted in its folder, so that a lost database can be built again."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from memd.store.files import write_whole
from memd.store.sessions import SessionState

_NAME = "origin.json"
_FIELDS = "id", "host", "project", "repository", "parent", "transcript", "member"


def note_origin(folder: Path, state: SessionState) -> None:
    origin = {field: getattr(state, field) for field in _FIELDS}
    write_whole(folder / _NAME, msgspec.json.encode(origin), durable=False)


def origins(sessions_folder: Path, known: Collection[str]) -> Iterator[SessionState]:
    """An empty state for each session that has a folder and is not `known`."""
    for folder in sessions_folder.glob("*"):
        with suppress(OSError, ValueError):
            if folder.name not in known:
                yield msgspec.json.decode((folder / _NAME).read_bytes(), type=SessionState)
