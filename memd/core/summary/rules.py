"""The person's standing rules, found by code or pointed at by a model, and their words beside a model's."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from operator import attrgetter

from memd.core.conversation.spans import span_ref
from memd.core.extract.ledger import Rule
from memd.core.memory.facts import Line
from memd.core.summary.budget import Candidate, Part
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority
from memd.core.summary.reference import note_candidates
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.escaping import one_line

_RULE_BYTES = 1_500
_MODEL_STRENGTH = 0.8
_HEADING = "## All user messages"
_RULES = "Standing rules, where later overrides earlier:"
_NOTES = "Notes from the memory file:"
_MESSAGES = "Messages, oldest first:"
_LEFT_OUT = "Older messages are left out; memd's search and expand tools have them."


def rule_candidates(inputs: SummaryInput, budget: int) -> list[Candidate]:
    """All the rules that fit `budget`, as one candidate, so that none is ever parted from its reversal."""
    rules, costs = standing_rules(inputs), inputs.conversation.costs
    lines = {rule.text: _line(inputs, rule, at) for at, rule in enumerate(rules.values())}
    kept: dict[str, Line] = {}
    reversals = {text for rule in rules.values() for text in rule.reversed_by}
    for rule in sorted(rules.values(), key=lambda rule: (rule.text not in reversals, -rule.strength)):
        if rule.text in kept:
            continue
        needed = {text: lines[text] for text in _with_reversals(rule, rules) if text not in kept}
        cost = sum(costs[line.text] for line in needed.values())
        if cost <= budget:
            budget -= cost
            kept |= needed
    return [Candidate(Priority.RULES, Part.RULES, "rules", list(kept.values()))]


def misleading(inputs: SummaryInput, shown: Collection[str]) -> set[float]:
    """The messages that hold a rule whose reversal found no room among the rules `shown`."""
    hidden = inputs.overlay.hidden
    return {
        rule.at
        for rule in inputs.conversation.ledger.rules.values()
        if any(later not in shown and f"rule:{later}" not in hidden for later in rule.reversed_by)
    }


def standing_rules(inputs: SummaryInput) -> dict[str, Rule]:
    """By text, oldest first, without those that a model or a hand edit retired."""
    rules = dict(inputs.conversation.ledger.rules)
    for span, insight in inputs.modelled:
        for text in (*insight.rules, *(later for _, later in insight.reversals)):
            if text not in rules:
                places = (at for at, entry in enumerate(span.entries, span.start) if text in entry.text)
                rules[text] = Rule(text, next(places, span.start), span.number, _MODEL_STRENGTH)
        for text, later in insight.reversals:
            edited = f"rule:{text}" in inputs.overlay.replaced
            if text != later and text in rules and rules[text].at < span.stop and not edited:
                # What the retired rule itself reversed must not come back unopposed.
                rules = _handed_on(rules, text, later)
    for quoted in (quoted for handover in inputs.handovers for quoted in handover.rules):
        number = bisect_right(inputs.conversation.sealed, quoted.at, key=attrgetter("stop")) + 1
        rules.setdefault(quoted.text, Rule(quoted.text, quoted.at, number, _MODEL_STRENGTH))
        ended = rules.get(quoted.ends)
        if ended and ended.at < quoted.at and f"rule:{ended.text}" not in inputs.overlay.replaced:
            rules = _handed_on(rules, ended.text, quoted.text)
    ordered = sorted(rules.values(), key=lambda rule: rule.at)
    return {rule.text: rule for rule in ordered if f"rule:{rule.text}" not in inputs.overlay.hidden}


def _handed_on(rules: dict[str, Rule], retired: str, successor: str) -> dict[str, Rule]:
    return {
        text: rule._replace(reversed_by=(*rule.reversed_by, successor))
        if retired in rule.reversed_by
        else rule
        for text, rule in rules.items()
        if text != retired
    }


def _with_reversals(rule: Rule, rules: dict[str, Rule]) -> Iterator[str]:
    seen, waiting = {rule.text}, [rule]
    while waiting:
        rule = waiting.pop()
        yield rule.text
        later = [text for text in rule.reversed_by if text in rules and text not in seen]
        seen.update(later)
        waiting += [rules[text] for text in later]


def _line(inputs: SummaryInput, rule: Rule, at: int) -> Line:
    key = f"rule:{rule.text}"
    if change := inputs.overlay.replaced.get(key):
        return Line(at, f"- As changed in the memory file: {one_line(change.now, _RULE_BYTES)}", key)
    return Line(at, f"- “{one_line(rule.text, _RULE_BYTES)}” [{span_ref(rule.span)}]", key)


def persons_words(inputs: SummaryInput, cut: int, budget: int) -> str:
    """The rules and notes first, then as many of the newest messages before `cut` as fit."""
    costs = inputs.conversation.costs
    left = budget - sum(costs[line] for line in (_HEADING, _RULES, _NOTES, _MESSAGES, _LEFT_OUT))
    rules = sorted(line for candidate in rule_candidates(inputs, left * 3 // 4) for line in candidate.lines)
    longest = {
        candidate.slot: candidate for candidate in note_candidates(inputs, {rule.key for rule in rules})
    }
    notes = [line for candidate in longest.values() for line in candidate.lines]
    quotes = inputs.conversation.ledger.quotes_in(0, cut)
    said = Withdrawals(inputs.overlay).lines(quote.lengths[-1] for quote in quotes)
    left -= sum(costs[line.text] for line in rules)
    kept = set()
    for line in (*notes, *reversed(said)):
        if costs[line.text] <= left:
            kept.add(line)
            left -= costs[line.text]
    parts = {
        _RULES: rules,
        _NOTES: [n for n in notes if n in kept],
        _MESSAGES: [s for s in said if s in kept],
    }
    text = [
        text for title, lines in parts.items() if lines for text in (title, *(line.text for line in lines))
    ]
    return "\n".join([_HEADING, *text, *([] if kept.issuperset(said) else [_LEFT_OUT])])
