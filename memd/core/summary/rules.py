"""The person's standing rules, found by code or pointed at by a model, and their words beside a model's."""

from bisect import bisect_right
from operator import attrgetter

from memd.core.conversation.spans import span_ref
from memd.core.extract.dialogue import Rule
from memd.core.memory.facts import Line
from memd.core.summary.budget import Candidate, Part
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority
from memd.core.summary.reference import note_candidates
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.escaping import one_line

_RULE_BYTES = 1_500
_HEADING = "## All user messages"
_RULES = "Standing rules, where later overrides earlier:"
_NOTES = "Notes from the memory file:"
_MESSAGES = "Messages, oldest first:"
_LEFT_OUT = "Older messages are left out; memd's search and expand tools have them."


def rule_candidates(inputs: SummaryInput, budget: int) -> list[Candidate]:
    """The newest rules that fit `budget`. The oldest go first, so that none outlasts its reversal."""
    kept: list[Line] = []
    for at, rule in reversed(list(enumerate(standing_rules(inputs).values()))):
        line = _line(inputs, rule, at)
        if (budget := budget - inputs.conversation.costs[line.text]) < 0:
            break
        kept.append(line)
    return [Candidate(Priority.RULES, Part.RULES, Part.RULES, kept)]


def crowded_out(inputs: SummaryInput, listed: list[Candidate]) -> set[float]:
    """The messages whose rules found no room. The story must not bring one back without its reversal."""
    rules = list(standing_rules(inputs).values())
    return {rule.at for rule in rules[: len(rules) - sum(len(one.lines) for one in listed)]}


def standing_rules(inputs: SummaryInput) -> dict[str, Rule]:
    """By text, oldest first, without those that a model or a hand edit retired."""
    rules, overlay = dict(inputs.conversation.ledger.dialogue.rules), inputs.overlay
    trusted = not inputs.conversation.ledger.dialogue.untrusted
    for span, insight in inputs.modelled if trusted else ():
        for text in (*insight.rules, *(later for _, later in insight.reversals)):
            if text not in rules:
                places = (at for at, entry in enumerate(span.entries, span.start) if text in entry.text)
                rules[text] = Rule(text, next(places, span.start), span.number)
        for text, later in insight.reversals:
            if text != later and text in rules and rules[text].at < span.stop:
                del rules[text]
    for quoted in (quoted for handover in inputs.handovers if trusted for quoted in handover.rules):
        number = bisect_right(inputs.conversation.sealed, quoted.at, key=attrgetter("stop")) + 1
        rules.setdefault(quoted.text, Rule(quoted.text, quoted.at, number))
        if quoted.ends in rules and rules[quoted.ends].at < quoted.at:
            del rules[quoted.ends]
    # A hand edit names a rule by its text, which another version of memd may have cut longer or shorter.
    for key in (key for key in (*overlay.hidden, *overlay.replaced) if key.startswith("rule:")):
        edited = key.removeprefix("rule:")
        same = [rules.pop(text) for text in list(rules) if text in edited or edited in text]
        if key in overlay.replaced:
            rules[edited] = (same[0] if same else Rule(edited, -1, 0))._replace(text=edited)
    return {rule.text: rule for rule in sorted(rules.values(), key=lambda rule: rule.at)}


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
