"""When a hand-over is due, and what it costs.

One is needed shortly before the threshold, early enough to be ready and late enough for the tail to hold
every round after it. A fresher one follows just before the threshold, because an account of work that has
since moved on misleads. Any other is optional, and is written only while the session's share lasts.
Prices are in uncached input tokens.
"""

from dataclasses import dataclass
from enum import Enum, auto

from msgspec import Struct

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Origin

LEAD_TOKENS = 25_000  # How far under the threshold the needed one is begun.
SHARE = 0.05  # Of a session's cost. An optional hand-over keeps their sum within it.
CACHE_READ = 0.1  # The price of a cached token, where an uncached one costs 1.
OUTPUT_PRICE = 5
PROMPT_TOKENS = 1_500  # The usual size of the added message,
ANSWER_TOKENS = 2_500  # and of its answer.

_CACHE_WRITE = 1.25
_MOST_DOUBLINGS = 3
# In leads:
_REACH = 1.6  # What a tail can hold.
_CLOSE = 0.4  # So near the threshold, a fresher one is worth having in mid-turn too.
_NEWS = 0.4  # Any but the needed one waits for so much that the last has not seen.
_RETRY = 0.15  # After an answer of no use the session must grow so much, and twice that after the next.


class Due(Enum):
    """Why a hand-over should be written now."""

    NEEDED = auto()  # The threshold is near, and no other will be within the tail's reach there.
    FRESHER = auto()  # The threshold is near, and work has gone on since the needed one.
    AT_REST = auto()  # A turn has ended: the person may compact by hand, or leave for the day.


class Tries(Struct, frozen=True, omit_defaults=True):
    """How asking for a session's hand-overs has gone. It is stored as declared."""

    spent: int = 0
    failures: int = 0  # Since the last one that was kept.
    failed_at: int = 0  # The entries that the last of those saw.

    def after_success(self, cost: int) -> "Tries":
        return Tries(self.spent + cost)

    def after_failure(self, seen: int, cost: int) -> "Tries":
        return Tries(self.spent + cost, self.failures + 1, seen)


@dataclass(frozen=True)
class Timing:
    """Where a session stands, just after a response of its model."""

    conversation: Conversation
    used: int
    threshold: int
    last_seen: int  # By the newest hand-over, or 0.
    tries: Tries
    is_subagent: bool = False  # Nobody compacts it by hand, or comes back to it.

    @property
    def seen(self) -> int:
        """The entries before the newest response. The last request that was sent holds at least these."""
        entries, rounds = self.conversation.entries, self.conversation.rounds
        responses = (
            at for at in reversed(range(rounds.floor, len(entries))) if entries[at].origin is Origin.ASSISTANT
        )
        return next(map(rounds.start_of, responses), 0)

    def due(self, *, turn_ended: bool = False) -> Due | None:
        """A host can know that a turn has ended before its transcript shows it."""
        turn_ended = turn_ended or any(turn.ended for turn in self.conversation.ledger.turns.all[-1:])
        lead, left = min(LEAD_TOKENS, self.threshold // 5), max(self.threshold - self.used, 0)
        seen, end = self.seen, len(self.conversation.entries)
        if seen <= self.last_seen or not (turn_ended or left <= lead) or self._waits_to_retry(lead):
            return None
        tokens = self.conversation.meter.tokens
        if left <= lead and (not self.last_seen or tokens(self.last_seen, end) + left > lead * _REACH):
            return Due.NEEDED
        if tokens(self.last_seen, seen) < lead * _NEWS:
            return None
        if left <= lead:
            # A session that runs on past its threshold would otherwise ask without end.
            is_allowed = left > 0 or self._affords(price(self.used))
            return Due.FRESHER if left <= lead * _CLOSE and is_allowed else None
        affordable = self._affords(price(self.used) + price(self.threshold))  # The needed one is yet to come.
        return Due.AT_REST if affordable and not self.is_subagent else None

    def _waits_to_retry(self, lead: int) -> bool:
        failures, failed_at = self.tries.failures, self.tries.failed_at
        if not failures or failed_at > self.seen:
            return False
        wait = lead * _RETRY * (1 << min(failures - 1, _MOST_DOUBLINGS))
        return self.conversation.meter.tokens(failed_at, self.seen) < wait

    def _affords(self, tokens: int) -> bool:
        return self.tries.spent + tokens <= SHARE * session_cost(self.conversation)


def price(context: int) -> int:
    """The usual price of one side request, whose context is read from the cache."""
    return round(context * CACHE_READ) + PROMPT_TOKENS + ANSWER_TOKENS * OUTPUT_PRICE


def session_cost(conversation: Conversation) -> int:
    """The least that the session's own calls have cost: no cache miss is counted, and no output."""
    meter = conversation.meter
    return round(sum(usage for _, usage in meter.reports) * CACHE_READ + meter.growth * _CACHE_WRITE)
