"""Spans, the runs of rounds that are summarised together, and reading them back by reference."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

from memd.core.conversation.entries import Entry, Kind, Origin
from memd.core.errors import NotFound
from memd.core.extract.digest import Digest, digest
from memd.core.text.clipping import pieces

SPAN_BYTES = 20_000

_REFERENCE = re.compile(r"([se]?)(\d{1,9})(?:-\1?(\d{1,9}))?")
PAGE_BYTES = 45_000  # About 15K tokens, and under what any host allows a tool to return.


@dataclass(frozen=True, eq=False)
class Span:
    """A run of whole rounds, of about `SPAN_BYTES`."""

    number: int  # From 1.
    start: int  # The index of its first entry in the conversation.
    entries: Sequence[Entry]

    @property
    def stop(self) -> int:
        return self.start + len(self.entries)

    @property
    def ref(self) -> str:
        return span_ref(self.number)

    @property
    def range(self) -> str:
        """Its place in this session, which a rewind cannot hand to other content as it can a number."""
        return f"{self.entries[0].id}..{self.entries[-1].id}"

    @cached_property
    def key(self) -> str:
        """A hash of what was said, without ids or times, so that a fork shares its parent's keys."""
        content = blake2b(digest_size=16)
        for entry in self.entries:
            content.update(f"{entry.origin}\0{entry.kind}\0{entry.text}\0".encode())
        return content.hexdigest()

    @cached_property
    def digest(self) -> Digest:
        return digest(self.entries, self.start)


def span_ref(number: int) -> str:
    return f"s{number}"


def entry_ref(index: int) -> str:
    return f"e{index + 1}"


def resolve(ref: str, spans: Sequence[Span]) -> range:
    """The entry indexes that `s3`, `s3-s9`, `e41`, `e41-e45` or the tag `41` stand for."""
    match = _REFERENCE.fullmatch(ref.strip(" []§"))
    if not match:
        raise NotFound(
            f"{ref[:40]!r} is not a reference; use a span (s3), a range (s3-s9) or an entry (e41)."
        )
    unit, first, last = match[1] or "e", int(match[2]), int(match[3] or match[2])
    available = len(spans) if unit == "s" or not spans else spans[-1].stop
    if not 1 <= first <= last <= available:
        raise NotFound(f"This session has no {match[0]}; its last is {unit}{available}.")
    return range(spans[first - 1].start, spans[last - 1].stop) if unit == "s" else range(first - 1, last)


def label(entry: Entry) -> str:
    """Who or what an entry is from, such as "person", "call Bash" or "result Bash failed"."""
    if entry.kind is Kind.TEXT:
        return entry.origin.value
    origin = "person" if entry.origin is Origin.PERSON else ""
    name = re.sub(r"[^\w.:-]", "_", entry.name[:60])
    return " ".join(filter(None, [origin, entry.kind.value, name, "failed" * entry.failed]))


def labelled(index: int, entry: Entry, text: str) -> str:
    return f"[{entry_ref(index)} {label(entry)}]\n{text}\n\n"


def pages(blocks: Iterable[str], size: int = PAGE_BYTES) -> Iterator[str]:
    """Joined, the pages are the blocks again. Only a block that is larger than a page is divided."""
    page: list[str] = []
    used = 0
    for block in blocks:
        for piece in pieces(block, size):
            length = len(piece.encode())
            if used + length > size:
                yield "".join(page)
                page, used = [], 0
            page.append(piece)
            used += length
    yield "".join(page)
