"""The person's standing rules: those that code found, and those that a model pointed at."""

from collections.abc import Collection, Iterator

from memd.core.extract.lines import Line, one_line
from memd.core.ledger import Rule
from memd.core.material import Material
from memd.core.render.budget import RULES, Offer
from memd.core.spans import span_ref

_RULE_BYTES = 1_500
_MODEL_STRENGTH = 0.8


def rule_offers(material: Material, budget: int) -> list[Offer]:
    """All the rules that fit `budget`, as one offer, so that none is ever parted from its reversal."""
    rules, costs = standing_rules(material), material.conversation.costs
    lines = {rule.text: _line(material, rule, at) for at, rule in enumerate(rules.values())}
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
    return [Offer(9.0, RULES, "rules", list(kept.values()))]


def misleading(material: Material, shown: Collection[str]) -> set[float]:
    """The messages that hold a rule whose reversal found no room among the rules `shown`."""
    hidden = material.overlay.hidden
    return {
        rule.at
        for rule in material.conversation.ledger.rules.values()
        if any(later not in shown and f"rule:{later}" not in hidden for later in rule.reversed_by)
    }


def standing_rules(material: Material) -> dict[str, Rule]:
    """By text, oldest first, without those that a model or a hand edit retired."""
    rules = dict(material.conversation.ledger.rules)
    for span, insight in material.modelled:
        for text in (*insight.rules, *(later for _, later in insight.reversals)):
            if text not in rules:
                places = (at for at, entry in enumerate(span.entries, span.start) if text in entry.text)
                rules[text] = Rule(text, next(places, span.start), span.number, _MODEL_STRENGTH)
        for text, later in insight.reversals:
            edited = f"rule:{text}" in material.overlay.replaced
            if text != later and text in rules and rules[text].at < span.stop and not edited:
                # What the retired rule itself reversed must not come back unopposed.
                rules = _handed_on(rules, text, later)
    ordered = sorted(rules.values(), key=lambda rule: rule.at)
    return {rule.text: rule for rule in ordered if f"rule:{rule.text}" not in material.overlay.hidden}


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


def _line(material: Material, rule: Rule, at: int) -> Line:
    key = f"rule:{rule.text}"
    if change := material.overlay.replaced.get(key):
        return Line(at, f"- As changed in the memory file: {one_line(change.now, _RULE_BYTES)}", key)
    return Line(at, f"- “{one_line(rule.text, _RULE_BYTES)}” [{span_ref(rule.span)}]", key)
