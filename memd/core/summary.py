"""The text of a compaction: preface, standing rules, state, story and reference, within a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memd.core.extract.lines import Line, one_line
from memd.core.material import Material
from memd.core.render import reference
from memd.core.render.budget import COMMANDS, DECISIONS, FILES, NOTES, RULES, STATE, Offer, fit, usable
from memd.core.render.edits import Edits
from memd.core.render.focus import Focus
from memd.core.render.rules import rule_offers
from memd.core.render.state import State
from memd.core.render.story import Author, quote_offers, span_offers, telling
from memd.core.spans import Span, span_ref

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
    material: Material, spans: Sequence[Span], budget: int, focus: str = "", told: int = 0
) -> Summary:
    """The story of the first `told` spans is left out: an earlier record has it."""
    costs, last = material.conversation.costs, len(spans)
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

    offers = [one for one in _offers(material, spans, left, Focus(focus)) if not 1 <= one.group <= told]
    kept = fit(offers, left, costs, heading_cost)
    groups: dict[int, list[Line]] = {}
    tiers = [MERGED] * last
    for one in kept:
        groups.setdefault(one.group, []).extend(one.lines)
        if 1 <= one.group <= last:
            tiers[one.group - 1] = min(tiers[one.group - 1], one.tier or MERGED - 1)
    return Summary("\n".join((*opening, *_body(groups, last))), tiers)


def preface(budget: int) -> str:
    return _PREFACE if budget >= _SMALL_BUDGET else _SHORT_PREFACE


def span_summary(material: Material, span: Span, tier: int = 1) -> str:
    """One span by itself, with the person's messages, from tier 1 (longest) to 4."""
    edits, tier = Edits(material.overlay), min(max(tier, 1), MERGED - 1)
    quotes = material.conversation.ledger.quotes_in(span.start, span.stop)
    told = telling(material, span, edits)[1][tier - 1].lines
    lines = edits.lines([*(quote.lengths[tier <= 2] for quote in quotes), *told])
    lines = lines or edits.lines([Line(span.start, span.digest.routine)])
    return "\n".join(line.text for line in sorted(lines))


def span_author(material: Material, span: Span) -> Author:
    return telling(material, span, Edits(material.overlay))[0]


def _offers(material: Material, spans: Sequence[Span], budget: int, focus: Focus) -> list[Offer]:
    edits, cut = Edits(material.overlay), spans[-1].stop if spans else 0
    room = budget - material.conversation.costs[_HEADINGS[RULES]]
    rules = rule_offers(material, room - min(room // 4, _BESIDE_RULES))
    ruled = {line.key for one in rules for line in one.lines}
    state = State(material, cut)
    offers = [
        *state.offers,
        *quote_offers(material, cut, budget, focus, state.shown, {key.partition(":")[2] for key in ruled}),
        *span_offers(material, spans, budget, edits, focus, state.shown),
        *reference.decision_offers(material, budget, focus),
        *reference.file_offers(material, budget, focus),
        *reference.command_offers(material, focus, state.shown),
    ]
    if edits.withdrawn:
        offers = [one._replace(lines=edits.lines(one.lines)) for one in offers]
    return [*rules, *reference.note_offers(material, elsewhere=ruled), *offers]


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
