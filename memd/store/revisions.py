"""Every revision of a MEMORY.md, as a log of the lines that each one added and dropped."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from zlib import crc32

import msgspec

from memd.core.document import line_of, revision_of
from memd.core.facts import Fact
from memd.store.files import private, private_folder


class _Step(msgspec.Struct, array_like=True):
    revision: str
    added: list[Fact]
    dropped: list[int]


class Revisions:
    def __init__(self, path: Path) -> None:
        self._path = path

    def record(self, facts: Sequence[Fact]) -> None:
        if not self._path.exists():
            self._newest.clear()
        current = {_checksum(fact): fact for fact in facts}
        added = [fact for checksum, fact in current.items() if checksum not in self._newest]
        step = _Step(revision_of(map(line_of, facts)), added, sorted(self._newest - current.keys()))
        private_folder(self._path.parent)
        with open(self._path, "ab", opener=private) as log:
            log.write(b"\n" + msgspec.json.encode(step))  # The newline ends any line that a kill left torn.
        self._newest = set(current)

    def facts(self, revision: str | None) -> list[Fact] | None:
        return next((list(facts.values()) for name, facts in self._replay() if name == revision), None)

    def every_line(self) -> set[str]:
        return {line_of(fact) for step in self._steps() for fact in step.added}

    @cached_property
    def _newest(self) -> set[int]:
        facts: dict[int, Fact] = {}
        for _, facts in self._replay():  # noqa: B007 (only the last is wanted)
            pass
        return set(facts)

    def _replay(self) -> Iterator[tuple[str, dict[int, Fact]]]:
        facts: dict[int, Fact] = {}
        for step in self._steps():
            for checksum in step.dropped:
                facts.pop(checksum, None)
            facts.update({_checksum(fact): fact for fact in step.added})
            yield step.revision, facts

    def _steps(self) -> Iterator[_Step]:
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            try:
                yield msgspec.json.decode(line, type=_Step)
            except ValueError:
                continue


def _checksum(fact: Fact) -> int:
    return crc32(f"{fact.key}\0{fact.text}".encode())
