"""What may be decided about a request. Decisions are stored as declared: add fields, never rename them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from memd.core.compaction.compact import Compaction
from memd.core.compaction.options import Trigger
from memd.core.conversation.conversation import Conversation
from memd.core.memory.facts import Overlay

Reason = Literal["threshold", "emergency", "reactive", "manual", "idle", "queue", "reduce", "remind", "tags"]


class Pruning(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[prune]` table of the configuration."""

    trigger: Trigger = "proactive"
    cache_minutes: Annotated[float, Meta(gt=0)] = 60
    keep_results: Annotated[int, Meta(ge=1)] = 5
    drops: bool = False
    tags: bool = False

    @property
    def write_price(self) -> float:
        """Of putting a token in the cache: Anthropic's prices for its five-minute and its one-hour cache."""
        return 1.25 if self.cache_minutes <= 5 else 2.0


class Fold(Struct, frozen=True):
    """A compaction, as the leading messages of a request."""

    compaction: Compaction
    base: str
    base_cut: int  # The base stands for the entries before this one; the delta for the rest.
    overlay: Overlay  # The person's edits that the base reflects.
    delta: str = ""
    restored: tuple[str, ...] = ()

    @property
    def cut(self) -> int:
        return self.compaction.covered

    @property
    def texts(self) -> list[str]:
        return [text for text in (self.base, self.delta, *self.restored) if text]


class Decision(Struct, frozen=True, omit_defaults=True):
    """One change to the requests that follow. Entries are named by their index in the conversation."""

    reason: Reason
    at: int  # How many entries it rests on.
    checksum: int  # Of those entries.
    fold: Fold | None = None
    cleared: dict[int, str] = {}  # With the text that stands in for each.
    removed: tuple[int, ...] = ()
    queued: tuple[int, ...] = ()
    reminder: str = ""  # For the last of the entries.
    tags: bool | None = None
    tokens: int = 0  # The size of the request that it led to.

    @property
    def rewrites(self) -> bool:
        """Whether it changes bytes that the provider may have cached."""
        return bool(self.fold or self.cleared or self.removed) or self.tags is not None

    def stands_in(self, conversation: Conversation) -> bool:
        """False once a rewind has taken back any entry that it rests on."""
        checksums = conversation.rounds.checksums
        return self.at < len(checksums) and checksums[self.at] == self.checksum
