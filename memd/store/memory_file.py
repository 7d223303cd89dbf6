"""A session's MEMORY.md, and the edits that are kept beside it.

A new version is swapped with the old one, not written over it. The old one stays as the spare,
so a save that lands a moment before or after the swap is still found there.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from memd.core import document
from memd.core.errors import MemdError, TooLarge
from memd.core.facts import Fact, Overlay
from memd.store.files import Signature, exchange, signature, write_whole
from memd.store.revisions import Revisions

NAME = "MEMORY.md"
MAX_BYTES = 256 * 1024


class MemoryFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._spare = folder / ".previous.md"
        self._edits = folder / "edits.json"
        self._revisions = Revisions(folder / ".revisions")
        self._seen: set[Signature | None] = set()
        self.overlay = self._load_overlay()

    def unread(self) -> dict[Path, Signature]:
        """The copies that someone else has saved since they were last read, oldest first."""
        found = {path: signature(path) for path in (self._spare, self.path)}
        return {path: now for path, now in found.items() if now and now not in self._seen}

    def read_edits(self) -> bool:
        """Take in what was saved. Returns whether the file is now out of date."""
        stale = False
        for path, now in self.unread().items():
            stale |= self.absorb(self._text(path))
            self._seen.add(now)
        return stale

    def absorb(self, text: str) -> bool:
        """Take in the edits of one saved copy. Returns whether it differs from what memd wrote."""
        revision, lines = document.parse(text)
        if revision == document.revision_of(lines):
            return False
        if (base := self._revisions.facts(revision)) is not None:
            self.keep(document.absorb(self.overlay, lines, base))
        else:  # With nothing to compare with, a missing line proves nothing.
            self.keep(document.absorb(self.overlay, lines, (), known=self._revisions.every_line()))
        return True

    def keep(self, overlay: Overlay) -> None:
        if overlay != self.overlay:
            write_whole(self._edits, msgspec.json.format(msgspec.json.encode(overlay)))
            self.overlay = overlay

    def read(self) -> str:
        return self._text(self.path)

    def draft(self, facts: Sequence[Fact]) -> str:
        """The file's text for these facts, as a revision that edits can later be compared with."""
        self._revisions.record(facts)
        return document.render(facts)

    def write(self, facts: Sequence[Fact]) -> None:
        write_whole(self._spare, self.draft(facts).encode(), durable=False)
        self._seen = (self._seen & {signature(self.path)}) | {signature(self._spare)}
        exchange(self._spare, self.path)

    def _text(self, path: Path) -> str:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise TooLarge(f"{path} must be a file of at most {MAX_BYTES // 1024} KB; memd has left it as it is.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise MemdError(f"{path} is not UTF-8 text; memd leaves it until it is saved as UTF-8.") from None

    def _load_overlay(self) -> Overlay:
        try:
            return msgspec.json.decode(self._edits.read_text(encoding="utf-8-sig"), type=Overlay)
        except FileNotFoundError:
            return Overlay()
        except ValueError as error:
            raise MemdError(f"{self._edits} cannot be read ({error}); mend or remove it.") from None
