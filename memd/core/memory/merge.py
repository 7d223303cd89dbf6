"""How a saved copy of MEMORY.md becomes edits.

A copy is compared with the revision that it was opened at, not with the newest, so a buffer that is an hour
old deletes nothing that has been added since. Where the evidence is unclear, a line is kept.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from memd.core.memory.document import NOTE, Lines
from memd.core.memory.facts import Change, Overlay

_WORD = re.compile(r"[^\W一-鿿]+|[一-鿿]")
_SAME_LINE = 0.5  # The share of words that two lines have in common when one is a change to the other.
_SAME_WORD = 0.8  # The share of letters that a word has in common with a slip in typing it.
_FEWEST_CUT_OFF = 3


def absorb(overlay: Overlay, lines: Sequence[str], base: Lines) -> tuple[Overlay, Lines]:
    """Add to `overlay` the edits that turned `base` into `lines`. Also returns those lines by key."""
    present, shown = set(lines), set(base.values())
    added = {line: _words(line) for line in lines if line not in shown}
    saved = {key: line for key, line in base.items() if line in present}
    draft = _OverlayDraft(overlay)
    for key, line in base.items():
        if key in saved:
            continue
        if successor := _successor(line, added):
            del added[successor]
            saved[draft.change(key, line, successor)] = successor
        else:
            draft.delete(key, line)
    for line in added:
        saved[draft.add(line)] = line
    return draft.over(overlay), saved


def absorb_additions(overlay: Overlay, lines: Sequence[str], known: Collection[str]) -> Overlay:
    """For a copy with nothing to compare it with. A missing line proves nothing, so none is deleted."""
    withdrawn = {
        *overlay.hidden.values(),
        *(text for it in overlay.replaced.values() for text in (it.was, it.now)),
    }
    added = (line for line in lines if line not in known and line not in withdrawn)
    return replace(overlay, notes=tuple(dict.fromkeys((*overlay.notes, *added))))


def closest(lines: Sequence[str], revisions: Iterable[tuple[str, Lines]]) -> str | None:
    """The revision that a copy without a marker was made from, if the copy holds most of one."""
    present = set(lines)
    best, least = None, 0
    for name, revision in revisions:
        kept = len(present.intersection(revision.values()))
        missing = len(revision) - kept
        if kept > missing and kept - missing >= least:
            best, least = name, kept - missing
    return best


def base_of(lines: Sequence[str], versions: Sequence[Lines]) -> Lines:
    """What a copy was made from: a revision as memd wrote it, or one of the saves of it that follow.

    An editor that does not reload saves the same revision again and again. A copy goes on from a save if it
    repeats one of that save's edits, or finishes or corrects the line that was typed there.
    """
    written, *saves = versions
    now, first = set(lines), set(written.values())
    for save in reversed(saves):
        before = set(save.values())
        typed = before - first
        if (now ^ first) & (before ^ first):
            return save
        if len(typed) == 1 and any(_mends(line, *typed) for line in now - first):
            return save
    return written


def is_cut_off(lines: Sequence[str], base: Lines) -> bool:
    """Whether a copy that stops in the middle of a line is one that an editor has not finished writing."""
    missing = set(base.values()).difference(lines)
    return bool(lines) and len(missing) >= _FEWEST_CUT_OFF and any(it.startswith(lines[-1]) for it in missing)


class _OverlayDraft:
    """An overlay while the edits of one save are added to it."""

    def __init__(self, overlay: Overlay) -> None:
        self._notes = dict.fromkeys(overlay.notes)
        self._replaced = dict(overlay.replaced)
        self._hidden = dict(overlay.hidden)

    def over(self, overlay: Overlay) -> Overlay:
        return replace(overlay, notes=tuple(self._notes), replaced=self._replaced, hidden=self._hidden)

    def add(self, line: str) -> str:
        """Returns the line's key. Typing a deleted line again brings its fact back."""
        for key, text in self._hidden.items():
            if text == line:
                del self._hidden[key]
                return key
        self._notes[line] = None
        return NOTE + line

    def change(self, key: str, line: str, now: str) -> str:
        if key.startswith(NOTE):
            self._notes = dict.fromkeys([*(now if note == line else note for note in self._notes), now])
            return NOTE + now
        was = self._withdraw(key, line)
        if now != was:
            self._replaced[key] = Change(was, now)
        return key

    def delete(self, key: str, line: str) -> None:
        if key.startswith(NOTE):
            self._notes.pop(line, None)
        else:
            self._hidden[key] = self._withdraw(key, line)

    def _withdraw(self, key: str, line: str) -> str:
        """Drop any earlier edit of a fact. Returns its line as memd wrote it."""
        change = self._replaced.pop(key, None)
        return self._hidden.pop(key, change.was if change else line)


def _words(line: str) -> frozenset[str]:
    return frozenset(_WORD.findall(line))


def _successor(line: str, added: dict[str, frozenset[str]]) -> str | None:
    words = _words(line)

    def likeness(candidate: str) -> float:
        shared = len(words & added[candidate])
        return candidate.startswith(line) + shared / max(1, len(words), len(added[candidate]))

    best = max(added, key=likeness, default=None)
    return best if best is not None and likeness(best) >= _SAME_LINE else None


def _mends(now: str, before: str) -> bool:
    if now.startswith(before) and not now[len(before) - 1 : len(before) + 1].isdigit():
        return True
    old, new = before.split(), now.split()
    changed = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    if len(old) != len(new) or len(changed) != 1:
        return False
    slip, word = (part[:40].strip(".,;:!?") for part in changed[0])
    return (slip + word).isalpha() and SequenceMatcher(None, slip, word).ratio() >= _SAME_WORD
