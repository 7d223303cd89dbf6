"""Runs of rounds that are summarised together, and the references that name them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

from memd.core.digest import Digest, digest
from memd.core.entries import Entry
from memd.core.errors import NotFound

SPAN_BYTES = 20_000

_REFERENCE = re.compile(r"([se]?)(\d{1,9})(?:-\1?(\d{1,9}))?")


@dataclass(frozen=True, eq=False)
class Span:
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
