"""The files that a session touched, and the names in them that it has been working with."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_letters, digits

from memd.core.entries import Entry, Tool

_MOST_CHARS = 80_000
_MOST_NAMES = 700
_FADE = 60  # Entries over which a mention loses two thirds of its weight.

_WORDS_ONLY = bytes(byte if chr(byte) in f"{ascii_letters}{digits}_" else 32 for byte in range(256))
_COMPOUND = re.compile(r" (?=\w{6,60} )(_?[A-Za-z][A-Za-z0-9]*?(?:[a-z0-9][A-Z]|_[A-Za-z0-9])\w*)")
_DEFINITION = re.compile(
    r"(?:func(?:tion)?|def|fn|fun|class|type|interface|struct|enum|trait|export const) "
    r"(?:\([^()\n]{1,80}\) )?([A-Za-z_]\w{3,59}) ?(?:[(<\[{:=]|struct|interface|extends|implements)"
)


@dataclass(slots=True)
class File:
    at: int = 0
    changed: int = -1  # The index of its last successful edit.
    change: str = ""  # "edited", "written", "edit attempted", or nothing for a file that was only read.


class Files:
    def __init__(self) -> None:
        self.changed: dict[str, File] = {}  # Both by path, least recently used first.
        self.seen: dict[str, File] = {}
        self.defined_in: dict[str, str] = {}
        self.used_in: dict[str, str] = {}
        self._heat: dict[str, float] = {}  # Logarithms of weights that grow with time, so none has to decay.

    def add_call(self, call: Entry, at: int) -> None:
        changes = call.tool in (Tool.EDIT, Tool.WRITE)
        for path in call.paths:
            file = self.changed.pop(path, None) or self.seen.pop(path, None) or File()
            file.at = at
            if changes and not file.change:
                file.change = "edit attempted"
            (self.changed if file.change else self.seen)[path] = file
        if changes and call.paths:
            names = _names(call.text)
            self.used_in.update(dict.fromkeys(names, call.paths[0]))
            self._define(call.text, call.paths[0], at, 1.0)
            self._warm(names, at, 1.0)
        else:
            self.mention(call.text, at)

    def add_result(self, call: Entry, result: Entry, at: int) -> None:
        if result.failed or not call.paths:
            return
        if call.tool is Tool.READ:
            self._define(result.text, call.paths[0], at, 0.2)
            names = _names(result.text)
            for name in names:
                self.used_in.setdefault(name, call.paths[0])
            self._warm(names, at, min(0.5, 8 / (len(names) + 1)))
        elif call.tool in (Tool.EDIT, Tool.WRITE):
            for file in map(self.changed.__getitem__, call.paths):
                file.changed = at
                if file.change != "written":
                    file.change = "written" if call.tool is Tool.WRITE else "edited"

    def mention(self, text: str, at: int) -> None:
        self._warm(_names(text), at, 1.0)

    def names(self, most: int) -> list[str]:
        """The names that the work has turned on, most of all lately."""
        return sorted(self._heat, key=self._heat.__getitem__, reverse=True)[:most]

    def _define(self, text: str, path: str, at: int, weight: float) -> None:
        names = _DEFINITION.findall(text, 0, _MOST_CHARS)
        self.defined_in.update(dict.fromkeys(names, path))
        self._warm(names, at, weight * min(1.0, 10 / (len(names) + 1)))

    def _warm(self, names: Iterable[str], at: int, weight: float) -> None:
        heat, now = self._heat, at / _FADE + math.log(weight)
        for name in names:
            before = heat.get(name)
            heat[name] = now if before is None else now + math.log1p(math.exp(before - now))
        if len(heat) > 2 * _MOST_NAMES:
            self._heat = {name: heat[name] for name in self.names(_MOST_NAMES)}


def _names(text: str) -> list[str]:
    """Each distinct identifier that is made of several words, and so is no word of prose."""
    words = dict.fromkeys(text[:_MOST_CHARS].encode().translate(_WORDS_ONLY).split())
    return _COMPOUND.findall(f" {b' '.join(words).decode()} ")
