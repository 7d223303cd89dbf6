"""Original entries as a model reads them: labelled, clipped, and unable to pose as anything else."""

import re
from collections.abc import Iterable, Sequence

from memd.core.conversation.entries import Entry, Kind, Origin
from memd.core.extract.pastes import passages
from memd.core.text.tokens import clip, estimate

# The label and the most characters for each kind. What is left out tells a model nothing new (thinking,
# the host's reminders, the body of a skill) or must never be summarised again (an earlier summary).
_SHOWN = {
    (Origin.PERSON, Kind.TEXT): ("person", 8_000),
    (Origin.ASSISTANT, Kind.TEXT): ("agent", 5_000),
    Kind.ANSWER: ("person", 4_000),
    Kind.REFUSAL: ("person", 4_000),
    Kind.OPERATOR: ("operator", 4_000),
    Kind.DOCUMENT: ("pasted", 4_000),
    Kind.PLAN: ("plan", 5_000),
    Kind.REPORT: ("report", 3_000),
    Kind.CALL: ("call", 700),
    Kind.RESULT: ("result", 1_200),
}
_OUR_TAGS = re.compile(
    r"<(?=\s{0,9}/?\s{0,9}(?:person|operator|pasted|agent|plan|report|call|result|hook|transcript|memory"
    r"|rules|task|focus|record|messages|history|struck)\b)",
    re.IGNORECASE,
)
_SMALLEST_SHARE = 1 / 16


def tagged(tag: str, text: str, note: str = "") -> str:
    opening = f"{tag} {note}".strip()
    return f"<{opening}>\n{_OUR_TAGS.sub('‹', text)}\n</{tag}>"


def transcript(entries: Sequence[Entry], budget: int) -> str:
    """Every entry is clipped harder until the whole fits."""
    share = 1.0
    while estimate(text := render(entries, share)) > budget and share > _SMALLEST_SHARE:
        share /= 2
    return clip(text, budget, estimate)


def render(entries: Sequence[Entry], share: float = 1.0) -> str:
    return "\n".join(block for entry in entries for block in _blocks(entry, share))


def typed(entries: Sequence[Entry]) -> list[str]:
    """The passages that the person wrote themselves."""
    said = (entry.text for entry in entries if entry.origin is Origin.PERSON)
    return [passage.text for text in said for passage in passages(text) if passage.kind == "typed"]


def newest(texts: Iterable[str], budget: int) -> list[str]:
    """The last of `texts` that fit the budget, in their order."""
    kept: list[str] = []
    for text in reversed(list(texts)):
        if (cost := estimate(text) + 5) <= budget:
            kept.insert(0, text)
            budget -= cost
    return kept


def shorten(text: str, limit: int) -> str:
    """Keep both ends: output opens with what it is, and closes with its verdict."""
    if len(text) <= limit:
        return text
    return f"{text[: limit * 3 // 5]}\n[…]\n{text[len(text) - limit * 2 // 5 :]}"


def _blocks(entry: Entry, share: float) -> list[str]:
    shown = _SHOWN.get((entry.origin, entry.kind)) or _SHOWN.get(entry.kind)
    if not shown or not (entry.text.strip() or entry.failed):
        return []
    tag, limit = shown[0], int(shown[1] * share)
    if tag != "person":
        return [tagged(tag, shorten(entry.text, limit), _note(entry))]
    question = [tagged("agent", shorten(entry.subject, limit))] if entry.kind is Kind.ANSWER else []
    return question + [
        tagged("person", shorten(text, limit), _note(entry))
        if kind == "typed"
        else tagged("pasted", shorten(text, limit // 2), kind)
        for kind, text in passages(entry.text)
    ]


def _note(entry: Entry) -> str:
    if entry.kind is Kind.CALL:
        return re.sub(r"\W", "_", entry.name[:60])
    if entry.kind is Kind.REFUSAL:
        return "refusing the call"
    return "failed" if entry.failed else ""
