"""The facts that MEMORY.md shows, and the compaction that is made of them alone."""

import math
from collections.abc import Collection, Iterator, Sequence

from memd.core.conversation.spans import Span, span_ref
from memd.core.errors import Declined
from memd.core.memory.document import FIRST_TOKENS
from memd.core.memory.facts import Fact, Line, Section, key_of
from memd.core.summary import reference
from memd.core.summary.budget import (
    Candidate,
    Focus,
    Part,
    Tier,
    fit,
    propose,
    usable,
)
from memd.core.summary.handover import history_candidates, memory_candidates
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.layout import Summary, preface, programs_part
from memd.core.summary.priorities import Priority
from memd.core.summary.rules import crowded_out, rule_candidates
from memd.core.summary.state import State
from memd.core.summary.story import outcome_candidates, quote_candidates
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.escaping import inert

MEMORY_TOKENS = 12_000

_SECTIONS = {
    Part.RULES: Section.RULES,
    Part.STATE: Section.STATE,
    Part.HANDOVER: Section.HANDOVER,
    Part.STORY: Section.REQUESTS,
    Part.DECISIONS: Section.DECISIONS,
    Part.FILES: Section.FILES,
    Part.COMMANDS: Section.COMMANDS,
    Part.NOTES: Section.NOTES,
}
# Where a changed line stays once the fact behind it is no longer proposed, by the kind of its key.
_HOMES = {
    "rule": Part.RULES,
    "said": Part.STORY,
    "finding": Part.DECISIONS,
    "model": Part.DECISIONS,
    "file": Part.FILES,
    "handover": Part.HANDOVER,
    "history": Part.STORY,
}
_TITLE_TOKENS = 60
_RULES_SHARE = 0.6
_LONGEST_FINDING = 1_500  # Characters. A person reads this file, and each fact is one line of it.
_MODEL_FACTS = 10**6  # More than there can be.
_NO_FOCUS = Focus("")


def memory_facts(inputs: SummaryInput, budget: int = MEMORY_TOKENS) -> list[Fact]:
    """One fact for each line of the file, in its order, with the person's edits applied."""
    return _facts(inputs, usable(budget) - _TITLE_TOKENS, for_agent=False)


def memory_summary(inputs: SummaryInput, spans: Sequence[Span], budget: int) -> Summary:
    whole = f"{spans[0].ref}-{spans[-1].ref}" if len(spans) > 1 else spans[0].ref
    lines = [f"{preface(inputs, budget)} It covers [{whole}]."]
    lines += programs_part(inputs, spans[-1].stop, budget // 3)
    left = usable(budget) - sum(inputs.conversation.costs[line] for line in lines)
    facts = _facts(inputs, left, for_agent=True)
    unwritten = inputs.conversation.meter.growth < FIRST_TOKENS and not inputs.overlay.notes
    if unwritten or not facts:
        raise Declined("The session's memory is still empty.")
    for section in Section:
        if members := [f"- {fact.text}" for fact in facts if fact.section is section]:
            lines += [_heading(section), *members]
    return Summary("\n".join(lines), [Tier.LEFT_OUT] * len(spans))


def _heading(section: Section) -> str:
    asides = {Section.RULES: " (later overrides earlier)", Section.NOTES: " from the memory file"}
    return f"\n## {section}{asides.get(section, '')}"


def _facts(inputs: SummaryInput, budget: int, for_agent: bool) -> list[Fact]:
    """In the file, a person's own lines must stay exactly as they were saved; an agent gets them labelled."""
    costs = inputs.conversation.costs
    candidates = _candidates(inputs, budget)
    if for_agent:
        ruled = {line.key for one in candidates if one.part == Part.RULES for line in one.lines}
        candidates = [*_without_changed(inputs, candidates), *reference.note_candidates(inputs, ruled)]
    else:
        candidates = _with_edits_as_saved(inputs, candidates)
    kept = fit(candidates, budget, costs, lambda place, _: costs[_heading(_SECTIONS[place[0]])])
    facts: dict[str, Fact] = {}
    for part, line in sorted((one.part, line) for one in kept for line in one.lines):
        key = line.key or key_of("note", line.text)
        facts.setdefault(key, Fact(key, _SECTIONS[part], line.text.removeprefix("- ")))
    return sorted(facts.values(), key=lambda fact: list(Section).index(fact.section))


def _candidates(inputs: SummaryInput, budget: int) -> list[Candidate]:
    """Hidden facts are left out. Changed ones are still there, to hold their places."""
    withdrawals, end = Withdrawals(inputs.overlay), len(inputs.conversation.entries)
    rules = rule_candidates(inputs, int(budget * _RULES_SHARE))
    state = State(inputs, end)
    quotes = quote_candidates(inputs, end, budget, _NO_FOCUS, {*state.shown, *crowded_out(inputs, rules)})
    history = history_candidates(inputs, inputs.conversation.spans(), withdrawals, _NO_FOCUS, state.shown)
    candidates = [
        *state.candidates,
        *memory_candidates(inputs, withdrawals),
        *(one._replace(span=0) for one in (*quotes, *history)),
        *_findings(inputs, budget, withdrawals, state.shown),
        *reference.decision_candidates(inputs, budget, _NO_FOCUS),
        *reference.file_candidates(inputs, budget, _NO_FOCUS),
        *reference.command_candidates(inputs, _NO_FOCUS, state.shown),
    ]
    for one in candidates:
        lines = one.lines if one.lines[0].key in inputs.overlay.replaced else withdrawals.lines(one.lines)
        rules += [one._replace(lines=[_as_item(line)]) for line in lines]
    return rules


def _as_item(line: Line) -> Line:
    text = inert(" ".join(line.text.split())) if "\n" in line.text else line.text
    return line._replace(text=text if text.startswith("- ") else f"- {text}")


def _findings(
    inputs: SummaryInput, budget: int, withdrawals: Withdrawals, shown: Collection[float]
) -> Iterator[Candidate]:
    """The agent's conclusions, from spans that no model has drawn facts from."""
    spans = inputs.conversation.spans()
    for one in outcome_candidates(inputs, spans, budget, withdrawals, _NO_FOCUS, shown):
        for line in one.lines:
            if line.key.startswith("finding:") and len(line.text) <= _LONGEST_FINDING:
                # They come before a model's facts, whose places count back from 0.
                placed = Line(
                    line.at - spans[-1].stop - _MODEL_FACTS, f"{line.text} [{span_ref(one.span)}]", line.key
                )
                yield Candidate(one.worth, Part.DECISIONS, line.key, (placed,))


def _without_changed(inputs: SummaryInput, candidates: list[Candidate]) -> Iterator[Candidate]:
    replaced = inputs.overlay.replaced
    return (one for one in candidates if one.part == Part.RULES or one.lines[0].key not in replaced)


def _with_edits_as_saved(inputs: SummaryInput, candidates: list[Candidate]) -> list[Candidate]:
    replaced = inputs.overlay.replaced
    places = {
        line.key: (one.part, line.at) for one in candidates for line in one.lines if line.key in replaced
    }
    kept = [
        one._replace(lines=[line for line in one.lines if line.key not in replaced]) for one in candidates
    ]
    for key, change in replaced.items():
        part, at = places.get(key) or (_HOMES.get(key.partition(":")[0], Part.STATE), -math.inf)
        kept.append(Candidate(Priority.HAND_EDIT, part, key, [Line(at, f"- {change.now}", key)]))
    notes = enumerate(inputs.overlay.notes)
    return [
        *kept,
        *(
            propose(Priority.HAND_EDIT, Part.NOTES, Line(at, f"- {note}", key_of("note", note)))
            for at, note in notes
        ),
    ]
