"""One budget for a whole summary: each part proposes lines, and the worthiest that fit are kept."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum, auto
from operator import attrgetter
from typing import NamedTuple

from memd.core.memory.facts import Line
from memd.core.summary.priorities import FOCUS, Priority, worth
from memd.core.text.terms import topic
from memd.core.text.tokens import LineCosts

_MOST_MISSES = 40
_MOST_TERMS = 24
_ENOUGH_TERMS = 2  # A text that holds this many of a focus's words is as relevant as any.
_ABOUT_FOCUS = frozenset(topic("focus keep only all details everything preserve 重点 保留 关注 相关 内容"))


class Part(IntEnum):
    """The parts of a summary, in the order in which they are shown."""

    OPERATOR = auto()
    RULES = auto()
    EARLIER = auto()
    STORY = auto()
    DECISIONS = auto()
    FILES = auto()
    COMMANDS = auto()
    ACTIONS = auto()
    NOTES = auto()
    HANDOVER = auto()
    SINCE = auto()  # The story of what the hand-over did not see, and no tail holds.
    STATE = auto()


class Tier(IntEnum):
    """The length at which a span is told. The numbers are stored, and served by the API."""

    LONG = 1
    MEDIUM = 2
    SHORT = 3
    ONE_LINE = 4
    LEFT_OUT = 5


class Candidate(NamedTuple):
    """Lines that a part proposes, to be kept all together or not at all."""

    worth: float
    part: Part
    slot: Hashable  # A part's candidates for one slot are lengths of one thing; at most one is kept.
    lines: Sequence[Line]
    span: int = 0  # In the story, the number of the span that it stands under.
    tier: Tier = Tier.ONE_LINE


def propose(priority: Priority, part: Part, *lines: Line, age: float = 0, boost: float = 0.0) -> Candidate:
    """Proposals whose first lines have the same place in a part are lengths of one thing."""
    return Candidate(worth(priority, age) + boost, part, lines[0].at, lines)


Place = tuple[Part, int]  # A part and, in the story, a span. Each has a heading, which is paid for once.


def fit(
    candidates: Iterable[Candidate],
    budget: int,
    costs: LineCosts,
    opening: Callable[[Place, set[Place]], int],
) -> list[Candidate]:
    """`opening` gives the cost of a place's heading, given the places that are open already."""
    kept: dict[Hashable, tuple[int, int, Candidate]] = {}  # Characters, tokens and candidate, by slot.
    places: set[Place] = set()
    misses = 0
    for one in sorted(filter(attrgetter("worth"), candidates), key=attrgetter("worth"), reverse=True):
        size = sum(len(line.text) for line in one.lines)
        held_size, held_cost, held = kept.get((one.part, one.slot)) or (0, 0, one)
        if size < held_size or (size == held_size and one.tier >= held.tier):
            continue
        cost, place = sum(costs[line.text] for line in one.lines), (one.part, one.span)
        extra = cost - held_cost + (0 if place in places else opening(place, places))
        if extra <= budget:
            budget -= extra
            kept[one.part, one.slot] = size, cost, one
            places.add(place)
        elif one.worth < Priority.OUTCOME and (misses := misses + 1) > _MOST_MISSES:
            break  # What still fits now would be there only for being short.
    return [one for _, _, one in kept.values()]


def usable(budget: int) -> int:
    """Lines are counted one by one; this leaves room for what joining them can add."""
    return budget - budget // 400 - 1


class Focus:
    """What the person asked a compaction to dwell on."""

    def __init__(self, text: str) -> None:
        self.terms = [term for term in topic(text) if term not in _ABOUT_FOCUS and len(term) > 1][
            :_MOST_TERMS
        ]

    def __call__(self, text: str) -> float:
        """The worth that a text gains by holding the focus's words."""
        if not self.terms:
            return 0.0
        lower = text.lower()
        found = sum(term in lower for term in self.terms)
        return FOCUS * math.sqrt(min(found / min(len(self.terms), _ENOUGH_TERMS), 1.0))
