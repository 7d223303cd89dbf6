"""How full a session's context was along the way, in few enough points to plot."""

from itertools import accumulate
from typing import NamedTuple

from memd.core.conversation import Conversation
from memd.core.entries import Kind

MOST_POINTS = 300


class Point(NamedTuple):
    entries: int  # How many there were by then.
    time: float
    tokens: int


def timeline(conversation: Conversation) -> list[Point]:
    entries = conversation.entries
    reports = [report for report in conversation.meter.reports if report[0]] or _estimated(conversation)
    step = -(-2 * len(reports) // MOST_POINTS)
    # The least and the most of each stretch, so that no peak and no compaction is smoothed away.
    stretches = (reports[at : at + step] for at in range(0, len(reports), step or 1))
    kept = {pick(stretch, key=lambda report: report[1]) for stretch in stretches for pick in (min, max)}
    return [Point(count, entries[count - 1].time, tokens) for count, tokens in sorted({*kept, *reports[-1:]})]


def _estimated(conversation: Conversation) -> list[tuple[int, int]]:
    """For a source that reports no usage."""

    def grown(tokens: int, index: int) -> int:
        restarts = conversation.entries[index].kind is Kind.SUMMARY
        return conversation.meter.tokens(index, index + 1) + (0 if restarts else tokens)

    return list(enumerate(accumulate(range(len(conversation.entries)), grown, initial=0)))[1:]
