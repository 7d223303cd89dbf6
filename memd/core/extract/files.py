"""The files that a session touched, and the names in them that it has been working with."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_letters, digits

from memd.core.conversation.entries import Entry, Tool

_MOST_CHARS = 80_000
_MOST_NAMES = 600
_FEW = 30
_FADE = 90  # Entries over which a mention loses two thirds of its weight.

_WORDS_ONLY = bytes(byte if chr(byte) in f"{ascii_letters}{digits}_" else 32 for byte in range(256))
_COMPOUND = re.compile(r" (?=\w{6,60} )(_?[A-Za-z][A-Z0-9]*+[a-z0-9]*+[A-Z_]\w+)", re.ASCII)
_ARGUMENT = re.compile(r"(?:old|new)_?(?:[sS]tr(?:ing)?|[tT]ext)|file_?[pP]ath|replace_?[aA]ll")
_DEFINITION = re.compile(
    r"(?:func(?:tion)?|def|fn|fun|class|type|interface|struct|enum|trait|export const) "
    r"(?:\([^()\n]{1,80}\) )?([A-Za-z_]\w{3,59}) ?(?:[(<\[{:=]|struct|interface|extends|implements)"
)
PROSE = (".md", ".txt", ".rst")


@dataclass(slots=True)
class File:
    changed: int = -1  # The index of its last successful edit.
    change: str = ""  # "edited", "written", "edit attempted", or nothing for a file that was only read.


class Files:
    def __init__(self) -> None:
        self.changed: dict[str, File] = {}  # Both by path, least recently used first.
        self.seen: dict[str, File] = {}
        self.defined_in: dict[str, str] = {}
        self.used_in: dict[str, str] = {}  # The last file edited with the name in it, else the last one read.
        self._edited: set[str] = set()
        self._stems: set[str] = set()
        self._heat: dict[str, float] = {}  # Logarithms of weights that grow with time, so none has to decay.

    def add_call(self, call: Entry, at: int) -> None:
        changes = call.tool in (Tool.EDIT, Tool.WRITE)
        for path in call.paths:
            file = self.changed.pop(path, None) or self.seen.pop(path, None) or File()
            if changes and not file.change:
                file.change = "edit attempted"
            (self.changed if file.change else self.seen)[path] = file
            self._stems.update(posixpath.splitext(path)[0].split("/"))
        if not changes:
            self.mention(call.subject, at)
            return
        for path, text in _per_file(call):
            names = self._names(text)
            self._warm(names, at, 1.0)
            if not path.endswith(PROSE):
                self.used_in.update(dict.fromkeys(names, path))
                self._edited.update(names)
                self._define(text, path, at, 1.0)

    def add_result(self, call: Entry, result: Entry, at: int) -> None:
        if call.tool is Tool.SEARCH or result.failed:
            known = [name for name in self._names(result.text) if name in self.used_in]
            self._warm(known, at, 0.3)
        if result.failed or not call.paths:
            return
        if call.tool is Tool.READ and len(call.paths) == 1 and not call.paths[0].endswith(PROSE):
            self._define(result.text, call.paths[0], at, 0.4)
            self._use(result.text, call.paths[0], at)
        elif call.tool in (Tool.EDIT, Tool.WRITE):
            for file in map(self.changed.__getitem__, call.paths):
                file.changed = at
                if file.change != "written":
                    file.change = "written" if call.tool is Tool.WRITE else "edited"

    def mention(self, text: str, at: int) -> None:
        self._warm(self._names(text), at, 1.0)

    def names(self, most: int) -> list[str]:
        """The names that the work has turned on, most of all lately."""
        return sorted(self._heat, key=self._heat.__getitem__, reverse=True)[:most]

    def _names(self, text: str) -> list[str]:
        return self._compounds(dict.fromkeys(_words(text)))

    def _compounds(self, words: Iterable[bytes]) -> list[str]:
        """The identifiers that are made of several words, and so are no words of prose."""
        found = _COMPOUND.findall(f" {b' '.join(words).decode()} ")
        return [name for name in found if name not in self._stems]

    def _use(self, text: str, path: str, at: int) -> None:
        """The names in a file that was read. Those that it leans on, by repeating them, count double."""
        counts = Counter(_words(text))
        names = self._compounds(counts)
        self.used_in.update({name: path for name in names if name not in self._edited})
        repeated = [name for name in names if counts[name.encode()] > 1]
        self._warm(names + repeated, at, 0.3)

    def _define(self, text: str, path: str, at: int, weight: float) -> None:
        names = _DEFINITION.findall(text, 0, _MOST_CHARS)
        self.defined_in.update(dict.fromkeys(names, path))
        # A test's name is long, and nothing calls it.
        names = [name for name in names if not name.startswith(("Test", "test_"))]
        self._warm(names, at, weight)

    def _warm(self, names: Sequence[str], at: int, weight: float) -> None:
        """A name among hundreds says less about the work than one among a few."""
        heat, now = self._heat, at / _FADE + math.log(weight * min(1.0, _FEW / (len(names) + 1)))
        for name in names:
            if name in heat:
                heat[name] = now + math.log1p(math.exp(heat[name] - now))
            elif not _ARGUMENT.fullmatch(name):
                heat[name] = now
        if len(heat) > 3 * _MOST_NAMES // 2:
            self._heat = {name: heat[name] for name in self.names(_MOST_NAMES)}


@lru_cache(maxsize=128)  # The newest span is digested again after each round.
def definitions(call: Entry) -> tuple[tuple[str, list[str]], ...]:
    """For each file of an edit, the functions and types whose definitions it touches."""
    return tuple(
        (path, [] if path.endswith(PROSE) else _DEFINITION.findall(text)) for path, text in _per_file(call)
    )


def _words(text: str) -> list[bytes]:
    return text[:_MOST_CHARS].replace("\\n", " ").replace("\\t", " ").encode().translate(_WORDS_ONLY).split()


def _per_file(call: Entry) -> list[tuple[str, str]]:
    """Each file's part of an edit. A patch names its files in order, each before its part."""
    starts = [0]
    for path in call.paths[1:50]:
        found = call.text.find(posixpath.basename(path), starts[-1] + 1, _MOST_CHARS)
        starts.append(found if found > 0 else starts[-1])
    parts = zip(call.paths, starts, [*starts[1:], _MOST_CHARS], strict=False)
    return [(path, call.text[start:stop]) for path, start, stop in parts]
