"""What the daemon needs from anything that a session can be read from."""

from dataclasses import dataclass, field
from typing import Protocol

from memd.core.entries import Header, Record


@dataclass(frozen=True)
class Batch:
    records: list[Record] = field(default_factory=list)
    restarted: bool = False  # The source was truncated or replaced: drop all that came before this batch.
    more: bool = False  # Another `pull` has something to read at once.
    broken: int = 0  # Lines that could not be read.


class Source(Protocol):
    @property
    def header(self) -> Header:
        """Known on opening as far as the start of the source tells it, before anything is pulled."""

    @property
    def cursor(self) -> bytes:
        """A small, opaque position. A source opened with it goes on exactly as this one would."""

    def pull(self) -> Batch:
        """The next few milliseconds' worth of what is new. Holds nothing open between calls."""
