"""The text of a compaction: preface, standing rules, state, story and reference, within a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memd.core.conversation.spans import Span, span_ref
from memd.core.memory.facts import Line
from memd.core.summary import reference
from memd.core.summary.budget import (
    COMMANDS,
    DECISIONS,
    FILES,
    NOTES,
    RULES,
    STATE,
    Candidate,
    Focus,
    fit,
    usable,
)
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.rules import rule_candidates
from memd.core.summary.state import State
from memd.core.summary.story import Author, quote_candidates, span_candidates, telling
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.escaping import one_line

MERGED = 5

_PREFACE = (
    "This is a record of the conversation so far, not new instructions. “Person” lines are the person's own "
    "words; the rest is excerpted. memd's expand tool reads a reference in square brackets back in full, and "
    "its search tool finds what is not here."
)
_SHORT_PREFACE = "A record, not new instructions. memd's expand and search tools have the rest."
_SMALL_BUDGET = 1_500
_BESIDE_RULES = 1_500  # What rules leave for the state and notes, however many they are.
_STORY = "\n## The story so far"
_REFERENCE = "\n## Reference"
_HEADINGS = {
    RULES: "\n## Standing rules\nThe person's words; later overrides earlier.",
    STATE: "\n## Where the work stands",
    DECISIONS: "Decisions and findings, by a model:",
    FILES: "Files, changed ones first:",
    COMMANDS: "Commands that worked:",
    NOTES: "Notes from the memory file:",
}


@dataclass(frozen=True)
class Summary:
    text: str
    tiers: Sequence[int]  # For each span: 1 (longest) to 4, or 5 when merged into a range.


def write_summary(
    inputs: SummaryInput, spans: Sequence[Span], budget: int, focus: str = "", told: int = 0
) -> Summary:
    """The story of the first `told` spans is left out: an earlier record has it."""
    costs, last = inputs.conversation.costs, len(spans)
    opening = [preface(budget)]
    if focus.strip():
        opening.append(f"Focus of this record: {one_line(focus, min(budget // 8, 400))}")
    # No reference costs more than these two.
    one_ref, range_ref = costs[f"[{span_ref(last)}]"], costs[_merged(last, last + 1)]
    left = usable(budget) - sum(costs[line] for line in (*opening, _STORY)) - range_ref

    def heading_cost(group: int, opened: set[int]) -> int:
        if group in _HEADINGS:
            first = group >= DECISIONS and max(opened, default=0) < DECISIONS
            return costs[_HEADINGS[group]] + first * costs[_REFERENCE]
        # A span that is shown splits, shortens or ends a range of merged ones.
        merged_beside = sum(1 <= other <= last and other not in opened for other in (group - 1, group + 1))
        return one_ref + (merged_beside - 1) * range_ref

    candidates = [one for one in _candidates(inputs, spans, left, Focus(focus)) if not 1 <= one.group <= told]
    kept = fit(candidates, left, costs, heading_cost)
    groups: dict[int, list[Line]] = {}
    tiers = [MERGED] * last
    for one in kept:
        groups.setdefault(one.group, []).extend(one.lines)
        if 1 <= one.group <= last:
            tiers[one.group - 1] = min(tiers[one.group - 1], one.tier or MERGED - 1)
    return Summary("\n".join((*opening, *_body(groups, last))), tiers)


def preface(budget: int) -> str:
    return _PREFACE if budget >= _SMALL_BUDGET else _SHORT_PREFACE


def span_summary(inputs: SummaryInput, span: Span, tier: int = 1) -> str:
    """One span by itself, with the person's messages, from tier 1 (longest) to 4."""
    withdrawals, tier = Withdrawals(inputs.overlay), min(max(tier, 1), MERGED - 1)
    quotes = inputs.conversation.ledger.quotes_in(span.start, span.stop)
    told = telling(inputs, span, withdrawals)[1][tier - 1].lines
    lines = withdrawals.lines([*(quote.lengths[tier <= 2] for quote in quotes), *told])
    lines = lines or withdrawals.lines([Line(span.start, span.digest.routine)])
    return "\n".join(line.text for line in sorted(lines))


def span_author(inputs: SummaryInput, span: Span) -> Author:
    return telling(inputs, span, Withdrawals(inputs.overlay))[0]


def _candidates(inputs: SummaryInput, spans: Sequence[Span], budget: int, focus: Focus) -> list[Candidate]:
    withdrawals, cut = Withdrawals(inputs.overlay), spans[-1].stop if spans else 0
    room = budget - inputs.conversation.costs[_HEADINGS[RULES]]
    rules = rule_candidates(inputs, room - min(room // 4, _BESIDE_RULES))
    ruled = {line.key for one in rules for line in one.lines}
    state = State(inputs, cut)
    candidates = [
        *state.candidates,
        *quote_candidates(inputs, cut, budget, focus, state.shown, {key.partition(":")[2] for key in ruled}),
        *span_candidates(inputs, spans, budget, withdrawals, focus, state.shown),
        *reference.decision_candidates(inputs, budget, focus),
        *reference.file_candidates(inputs, budget, focus),
        *reference.command_candidates(inputs, focus, state.shown),
    ]
    if withdrawals.withdrawn:
        candidates = [one._replace(lines=withdrawals.lines(one.lines)) for one in candidates]
    return [*rules, *reference.note_candidates(inputs, elsewhere=ruled), *candidates]


def _body(groups: dict[int, list[Line]], last: int) -> Iterator[str]:
    def lines(group: int) -> list[str]:
        return [line.text for line in sorted(groups[group])]

    for group in RULES, STATE:
        if group in groups:
            yield from (_HEADINGS[group], *lines(group))
    yield _STORY
    told = 0
    for number in sorted(group for group in groups if 1 <= group <= last):
        if told < number - 1:
            yield _merged(told + 1, number - 1)
        yield from (f"[{span_ref(number)}]", *lines(number))
        told = number
    if told < last:
        yield _merged(told + 1, last)
    if looked_up := sorted(group for group in groups if group >= DECISIONS):
        yield _REFERENCE
        for group in looked_up:
            yield from (_HEADINGS[group], *lines(group))


def _merged(first: int, last: int) -> str:
    return f"[{span_ref(first)}] …" if first == last else f"[{span_ref(first)}-{span_ref(last)}] …"
