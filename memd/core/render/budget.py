"""One budget for all parts: each offers its lines at some worth, and the worthiest that fit are kept.

Worth runs from 0 to about 3. What is over 2 is the least that lets work go on; the person's words
and the changed files lie between 1 and 2; the agent's own account is under 1.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from memd.core.extract.lines import Line
from memd.core.tokens import LineCosts

# Groups, in the order in which they are shown. A span of the story is the group of its number.
RULES, STATE = -2, -1
DECISIONS, FILES, COMMANDS, NOTES = range(10**9, 10**9 + 4)

_MOST_MISSES = 40


class Offer(NamedTuple):
    worth: float
    group: int
    slot: Hashable  # Offers for one slot are lengths of one thing; at most one is kept.
    lines: Sequence[Line]
    tier: int = 0


def offer(worth: float, group: int, line: Line) -> Offer:
    return Offer(worth, group, (group, line.at), (line,))


def fit(
    offers: Iterable[Offer], budget: int, costs: LineCosts, opening: Callable[[int, set[int]], int]
) -> list[Offer]:
    """`opening` gives the cost of a group's heading, given the groups that are open already."""
    kept: dict[Hashable, tuple[int, int, Offer]] = {}  # Characters, tokens and offer, by slot.
    groups: set[int] = set()
    misses = 0
    for one in sorted(offers, key=itemgetter(0), reverse=True):
        worth, group, slot, lines, tier = one
        size = cost = 0
        for line in lines:
            size += len(line.text)
            cost += costs[line.text]
        held_size, held_cost, held = kept.get(slot) or (0, 0, one)
        if size < held_size or (size == held_size and tier >= held.tier):
            continue
        extra = cost - held_cost + (0 if group in groups else opening(group, groups))
        if extra <= budget:
            budget -= extra
            kept[slot] = size, cost, one
            groups.add(group)
        elif worth < 1 and (misses := misses + 1) > _MOST_MISSES:
            break  # What still fits now would be there only for being short.
    return [one for _, _, one in kept.values()]


def usable(budget: int) -> int:
    """Lines are counted one by one; this leaves room for what joining them can add."""
    return budget - budget // 400 - 1
