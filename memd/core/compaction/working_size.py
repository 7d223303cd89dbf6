"""A working size: compacting as if the window were smaller, and what that would have saved a session.

Every call pays to read the whole context again. A smaller context is cheaper to read, but each compaction
pays for a hand-over and for putting a new context in the cache. The simulation weighs the two over the
sizes that the provider reported, and assumes that the agent does just what it did.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import Struct

from memd.core.compaction.thresholds import Thresholds
from memd.core.conversation.conversation import Conversation
from memd.core.handover.timing import ANSWER_TOKENS, OUTPUT_PRICE, PROMPT_TOKENS
from memd.core.view.pruning import Pruning

USUAL = 200_000
READ_PRICES = 0.05, 0.1  # Of a cached token, where an uncached one costs 1. It depends on the model.

_KEPT_TOKENS = 60_000  # A summary, a tail and restored files.


class Saving(Struct, frozen=True):
    """A session's input cost as it was and at a working size, in uncached tokens, at each read price."""

    working_tokens: int
    compactions: int  # How many more there would have been.
    actual: tuple[int, ...]
    simulated: tuple[int, ...]


def threshold_at(working_tokens: int) -> int:
    """Where a client compacts at this working size: where it would in a window of that size."""
    return Thresholds(working_tokens).compact


def within(thresholds: Thresholds, working_tokens: int) -> Thresholds:
    return replace(thresholds, host_threshold=min(thresholds.compact, threshold_at(working_tokens)))


def saving(conversation: Conversation, working_tokens: int, policy: Pruning) -> Saving | None:
    """None for a session that the working size would not have changed."""
    thresholds, meter = Thresholds(working_tokens), conversation.meter
    if meter.peak < thresholds.compact:
        return None
    compacted = min(meter.overhead + _KEPT_TOKENS, thresholds.after_compaction)
    actual, smaller, last_call = _Account(), _Account(), 0.0
    for (_, usage), now in zip(meter.reports, meter.counts.times, strict=True):
        cold = bool(now and last_call) and now - last_call > policy.cache_minutes * 60
        growth, last_call = usage - actual.size, now or last_call
        if usage < actual.size // 2:  # The client compacted. A smaller fall is only pruning.
            actual.compact(usage)
        else:
            actual.call(usage, cold)
        if smaller.size + max(growth, 0) < thresholds.compact:
            smaller.call(min(smaller.size + max(growth, 0), usage), cold)
        else:
            smaller.compact(min(compacted, usage))
    if smaller.compactions <= actual.compactions:
        return None
    costs = (account.costs(policy.write_price) for account in (actual, smaller))
    return Saving(working_tokens, smaller.compactions - actual.compactions, *costs)


def together(savings: Sequence[Saving]) -> Saving:
    """Of sessions that were simulated at one size."""
    actual = tuple(map(sum, zip(*(one.actual for one in savings), strict=True)))
    simulated = tuple(map(sum, zip(*(one.simulated for one in savings), strict=True)))
    return Saving(savings[0].working_tokens, sum(one.compactions for one in savings), actual, simulated)


@dataclass
class _Account:
    """The tokens that one way through a session reads from the cache and writes to it."""

    size: int = 0  # Of the last request.
    reads: int = 0
    writes: int = 0
    compactions: int = 0

    def call(self, size: int, cold: bool) -> None:
        cached = 0 if cold else min(self.size, size)
        self.reads, self.writes, self.size = self.reads + cached, self.writes + size - cached, size

    def compact(self, size: int) -> None:
        self.reads += self.size  # For the hand-over.
        self.compactions += 1
        self.call(size, cold=True)

    def costs(self, write_price: float) -> tuple[int, ...]:
        rest = self.writes * write_price + self.compactions * (PROMPT_TOKENS + ANSWER_TOKENS * OUTPUT_PRICE)
        return tuple(round(self.reads * price + rest) for price in READ_PRICES)
