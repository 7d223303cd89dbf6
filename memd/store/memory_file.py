"""A session's MEMORY.md, and the edits that are kept beside it.

A new version is swapped with the old one, not written over it. The old one stays as the spare,
so a save that lands a moment before or after the swap is still found there.
"""

import codecs
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from memd.core.errors import MemdError, TooLarge
from memd.core.memory import document, merge
from memd.core.memory.facts import Fact, Overlay
from memd.core.text.secrets import mask
from memd.store.files import Signature, exchange, signature, write_whole
from memd.store.revisions import Revisions

NAME = "MEMORY.md"
MAX_BYTES = 256 * 1024

_CLOCK_TICK = 0.02  # File times are this coarse, so a prompt edit of the same size could pass unnoticed.


class MemoryFile:
    """One session's MEMORY.md, with its revisions and its overlay of hand edits."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._spare = folder / ".previous.md"
        self._edits = folder / "edits.json"
        self._revisions = Revisions(folder / ".revisions")
        self._seen: dict[
            Signature | None, bool
        ] = {}  # Copies that were read, and whether each held a secret.
        self._newest: str | None = None  # The last revision that this process drafted.
        self.overlay = self._load_overlay()

    def unread(self) -> dict[Path, Signature]:
        """The copies that someone else has saved since they were last read, oldest first."""
        found = {path: signature(path) for path in (self._spare, self.path)}
        return {path: now for path, now in found.items() if now and now not in self._seen}

    def read_edits(self) -> bool:
        """Take in what was saved. Returns whether the file is now out of date."""
        before, stale = self.overlay, False
        for path, now in self.unread().items():
            with suppress(FileNotFoundError):  # Some editors move the file away while they save.
                text = _text_of(path)
                stale |= self.absorb(text) and path == self.path
                self._seen[now] = mask(text) != text
        return stale or self.overlay != before

    def absorb(self, text: str) -> bool:
        """Take in the edits of one saved copy. Returns whether it differs from what memd last wrote."""
        name, lines = document.parse(text)
        if name and name.startswith(document.revision_of(lines)):
            return self._newest not in (name, None)
        name = name or merge.closest(lines, self._revisions.written())
        versions = self._revisions.find(name)
        lines = _masked(text, versions[0] if versions else {})
        if name is None or not versions:
            self.keep(merge.absorb_additions(self.overlay, lines, self._revisions.every_line()))
        elif text.endswith("\n") or not merge.is_cut_off(lines, versions[0]):
            base = merge.base_of(lines, versions)
            overlay, saved = merge.absorb(self.overlay, lines, base)
            self.keep(overlay)
            if saved != base:
                self._revisions.record_save(name, saved)
        return True

    def keep(self, overlay: Overlay) -> None:
        if overlay != (self.overlay if self._edits.exists() else Overlay()):
            write_whole(self._edits, msgspec.json.format(msgspec.json.encode(overlay)))
        self.overlay = overlay

    def read(self) -> str:
        return _text_of(self.path)

    def draft(self, facts: Sequence[Fact]) -> str:
        """The file's text for these facts, as a revision that edits can later be compared with."""
        self._newest = self._revisions.record(document.lines_of(facts))
        return document.render(facts, self._newest)

    def write(self, facts: Sequence[Fact]) -> None:
        self.keep(self.overlay)  # The whole folder may have been deleted.
        write_whole(self._spare, self.draft(facts).encode(), durable=False)
        os.utime(self._spare, (time.time(), time.time() - _CLOCK_TICK))
        ours = signature(self._spare)
        exchange(self._spare, self.path)
        displaced = signature(self._spare)
        if self._seen.get(displaced):
            self._spare.unlink()
        self._seen = {ours: False} | ({displaced: False} if displaced in self._seen else {})

    def _load_overlay(self) -> Overlay:
        try:
            return msgspec.json.decode(self._edits.read_text(encoding="utf-8-sig"), type=Overlay)
        except FileNotFoundError:
            return Overlay()
        except ValueError as error:
            raise MemdError(f"{self._edits} cannot be read ({error}); mend or remove it.") from None


def _masked(text: str, written: document.Lines) -> list[str]:
    """A copy's lines without secrets. Masking must not make one of memd's own lines look changed."""
    own = {mask(line): line for line in written.values()}
    return [own.get(line, line) for line in document.parse(mask(text))[1]]


def _text_of(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES or not path.is_file():
        raise TooLarge(f"{path} must be a file of at most {MAX_BYTES // 1024} KB; memd has left it as it is.")
    try:
        data = path.read_bytes()
    except PermissionError:
        raise MemdError(f"{path} may not be read; memd leaves it until it may.") from None
    with suppress(UnicodeDecodeError):
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
        if "\0" not in text:
            return text
    raise MemdError(f"{path} is not UTF-8 text; memd leaves it until it is saved as UTF-8.")
