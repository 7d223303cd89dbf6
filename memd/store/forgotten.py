"""The sessions that memd was told to forget: empty files, named by a hash, that outlast the database."""

from hashlib import blake2b
from pathlib import Path

from memd.store.files import write_whole


class Forgotten:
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
