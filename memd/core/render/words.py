"""The person's rules and messages by themselves, to stand beside a summary that a model wrote."""

from memd.core.material import Material
from memd.core.render.edits import Edits
from memd.core.render.reference import note_offers
from memd.core.render.rules import rule_offers

_HEADING = "## All user messages"
_RULES = "Standing rules, where later overrides earlier:"
_NOTES = "Notes from the memory file:"
_MESSAGES = "Messages, oldest first:"
_LEFT_OUT = "Older messages are left out; memd's search and expand tools have them."


def persons_words(material: Material, cut: int, budget: int) -> str:
    """The rules and notes first, then as many of the newest messages before `cut` as fit."""
    costs = material.conversation.costs
    left = budget - sum(costs[line] for line in (_HEADING, _RULES, _NOTES, _MESSAGES, _LEFT_OUT))
    rules = sorted(line for offer in rule_offers(material, left * 3 // 4) for line in offer.lines)
    longest = {offer.slot: offer for offer in note_offers(material, {rule.key for rule in rules})}
    notes = [line for offer in longest.values() for line in offer.lines]
    quotes = material.conversation.ledger.quotes_in(0, cut)
    said = Edits(material.overlay).lines(quote.lengths[-1] for quote in quotes)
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
