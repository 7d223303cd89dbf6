"""One budget for all parts: each candidates its lines at some worth, and the worthiest that fit are kept.

Worth runs from 0 to about 3. What is over 2 is the least that lets work go on; the person's words
and the changed files lie between 1 and 2; the agent's own account is under 1.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from memd.core.memory.facts import Line
from memd.core.text.tokens import LineCosts

# Groups, in the order in which they are shown. A span of the story is the group of its number.
RULES, STATE = -2, -1
DECISIONS, FILES, COMMANDS, NOTES = range(10**9, 10**9 + 4)

_MOST_MISSES = 40
_WORD = re.compile(r"[a-z0-9_][a-z0-9_./-]+[a-z0-9_]|[^\W\x00-\u2e7f]+|[^\W\x00-\x7f]{3,}|\b[a-z0-9]{2}\b")
_MOST_TERMS = 24
_COMMON = re.compile(
    "the|and|for|with|about|focus|keep|only|that|this|what|all|any|our|its|from|into|please|details?|everything"
    "|especially|remember|preserve|related|work|on|in|of|to|we|is|it|at|be|do|an|or|as|by"
)
_COMMON_CHINESE = re.compile("重点|保留|关注|聚焦|相关|有关|关于|内容|细节|部分|[请只的和与]")


class Candidate(NamedTuple):
    worth: float
    group: int
    slot: Hashable  # Candidates for one slot are lengths of one thing; at most one is kept.
    lines: Sequence[Line]
    tier: int = 0


def candidate(worth: float, group: int, line: Line) -> Candidate:
    return Candidate(worth, group, (group, line.at), (line,))


def fit(
    candidates: Iterable[Candidate], budget: int, costs: LineCosts, opening: Callable[[int, set[int]], int]
) -> list[Candidate]:
    """`opening` gives the cost of a group's heading, given the groups that are open already."""
    kept: dict[Hashable, tuple[int, int, Candidate]] = {}  # Characters, tokens and candidate, by slot.
    groups: set[int] = set()
    misses = 0
    for one in sorted(candidates, key=itemgetter(0), reverse=True):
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


class Focus:
    def __init__(self, text: str) -> None:
        terms: list[str] = []
        for word in _WORD.findall(_COMMON_CHINESE.sub(" ", text.lower())):
            if word[0] > "\u2e7f":  # Written without spaces, so pairs of characters stand for words.
                terms += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
            elif not _COMMON.fullmatch(word):
                terms.append(re.sub(r"(?<=\w{4})(?:ing|ed|es|s)$", "", word))
        self.terms = list(dict.fromkeys(terms))[:_MOST_TERMS]

    def __call__(self, text: str) -> float:
        """The worth that a text gains: nothing without a match, and up to 1.4."""
        if not self.terms:
            return 0.0
        lower = text.lower()
        found = sum(term in lower for term in self.terms)
        return 0.5 + 0.9 * min(found / min(len(self.terms), 3), 1.0) if found else 0.0
