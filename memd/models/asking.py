"""What a model is shown of a session, to be asked about one span of it."""

from collections.abc import Iterable

from memd.core.entries import Kind, Origin
from memd.core.material import Material
from memd.core.spans import Span
from memd.core.tokens import clip, estimate
from memd.models import prompts, source
from memd.models.insight import PREFIX, Question

_RULE_TOKENS = 300
_FACT_TOKENS = 600
_TASK_TOKENS = 150
_LEAST_TRANSCRIPT_TOKENS = 1_500
_MOST_TRANSCRIPT_TOKENS = 12_000


def question_about(material: Material, span: Span, feedback: str = "") -> Question:
    """The whole prompt is no longer than the span, so a model never reads more than the session gained."""
    ledger, hidden = material.conversation.ledger, material.overlay.hidden
    earlier_rules = [rule.text for rule in ledger.rules.values() if rule.at < span.start]
    rules = _newest(
        [rule for rule in earlier_rules if not any(rule in line for line in hidden.values())], _RULE_TOKENS
    )
    facts = _facts_before(material, span)
    shown = _newest(facts.values(), _FACT_TOKENS)
    task = clip(_last_request(material, span), _TASK_TOKENS, estimate)
    around = sum(map(estimate, [prompts.SPAN, task, *rules, *shown]))
    room = sum(estimate(entry.text) for entry in span.entries) - around
    budget = min(max(room, _LEAST_TRANSCRIPT_TOKENS), _MOST_TRANSCRIPT_TOKENS)
    facts = {id: text for id, text in facts.items() if text in shown}
    return Question(
        source.transcript(span.entries, budget), source.typed(span.entries), task, rules, facts, feedback
    )


def _facts_before(material: Material, span: Span) -> dict[str, str]:
    facts: dict[str, str] = {}
    for earlier in material.conversation.sealed[: span.number - 1]:
        if insight := material.insights.get(earlier.key):
            for key in (*insight.retired, *(fact.key for fact in insight.facts)):
                facts.pop(key, None)
            facts |= {fact.key: fact.text for fact in insight.facts}
    edited = material.overlay.hidden.keys() | material.overlay.replaced.keys()
    return {key.removeprefix(PREFIX): text for key, text in facts.items() if key not in edited}


def _last_request(material: Material, span: Span) -> str:
    entries = material.conversation.entries
    earlier = (entries[index] for index in reversed(range(span.start)))
    request = next((e for e in earlier if e.origin is Origin.PERSON and e.kind is Kind.TEXT), None)
    return " ".join(source.typed([request])) if request else ""


def _newest(texts: Iterable[str], budget: int) -> list[str]:
    kept: list[str] = []
    for text in reversed(list(texts)):
        if (cost := estimate(text) + 5) <= budget:
            kept.insert(0, text)
            budget -= cost
    return kept
