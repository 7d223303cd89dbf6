"""The JSON document that `opencode export` writes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memd.core.entries import Header
from memd.core.errors import MemdError
from memd.hosts.decoding import mapping, objects, string
from memd.hosts.files import fingerprint, opened
from memd.hosts.opencode.following import Snapshot
from memd.hosts.source import Json, NotYet

OPENING = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:info"\s*:\s*\{|messages"\s*:\s*\[\s*\{\s*"(?:info|parts)")'
)


class Export:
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
