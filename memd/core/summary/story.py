"""The story so far: the person's messages, and each span as its best author tells it."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from heapq import nlargest
from operator import attrgetter
from typing import Literal

from memd.core.conversation.entries import Kind
from memd.core.conversation.spans import Span
from memd.core.extract.digest import Length, digest
from memd.core.memory.facts import Line
from memd.core.summary.budget import Candidate, Focus, Part, Tier
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.rules import misleading
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.escaping import one_line

Author = Literal["code", "model", "person"]

_CORRECTION_BYTES = (12_000, 1_500, 480, 170)
_MODEL_WORTH = (0.42, 0.6, 0.8, 0.9)
_TOKENS_PER_SPAN = 400  # Bounds how many spans are weighed, so that the work follows the budget.
_FOCUSED_SPANS = 16
_UNDER_WAY = 0.25  # No closing message has summed up the work on the current request yet.
_BYTES_PER_TOKEN = 4
_BINDING_SHARE = 0.25
_DIGEST_RISK = attrgetter("digest.risk")


def telling(inputs: SummaryInput, span: Span, withdrawals: Withdrawals) -> tuple[Author, Sequence[Length]]:
    """A span's four lengths, and who wrote them."""
    end = span.stop - 0.5
    if inputs.overlay.corrected and (text := inputs.overlay.corrected.get(span.range)):
        lines = (
            Line(end, f"Summary, corrected by hand: {one_line(text, size)}") for size in _CORRECTION_BYTES
        )
        return "person", [Length((line,), 1.0) for line in lines]
    insight = inputs.insights.get(span.key) if inputs.insights else None
    if insight and not withdrawals.touch(span, insight):
        return "model", _modelled(insight.summaries, end)
    return "code", span.digest.lengths


def span_candidates(
    inputs: SummaryInput,
    spans: Sequence[Span],
    budget: int,
    withdrawals: Withdrawals,
    focus: Focus,
    shown: Collection[float],
) -> Iterator[Candidate]:
    """`shown` has the entries that another part tells of."""
    overlay = inputs.overlay
    chosen = overlay.pinned | overlay.corrected.keys()
    pinned = {span for span in spans if span.range in chosen} if chosen else set()
    focused = _focused(spans, focus)
    repeating = {bisect_right(spans, at, key=attrgetter("start")) for at in shown}
    asked = next((quote.at for quote in reversed(inputs.conversation.ledger.quotes) if quote.asks), 0)
    most = budget // _TOKENS_PER_SPAN + 8
    risky = sorted(spans[:-most], key=inputs.risk if inputs.insights else _DIGEST_RISK)[-most:]
    for span in sorted({*spans[-most:], *risky, *pinned, *focused}, key=lambda span: span.number):
        author, lengths = telling(inputs, span, withdrawals)
        age = spans[-1].number - span.number
        # Recency fades to a floor, so that an early cause outlasts recent chatter.
        weight = 0.88 + 0.18 * inputs.risk(span) + 0.35 / (1 + age / 4)
        bonus = 1.6 if span in pinned else _UNDER_WAY * (span.stop > asked) / (1 + age / 4)
        if span in focused and author == "code":
            lengths = digest(span.entries, span.start, focus).lengths
        elif focus.terms and author != "code":
            bonus += focus(lengths[0].lines[0].text)
        for tier, (lines, worth) in enumerate(lengths, 1):
            if span.number in repeating:
                lines = tuple(line for line in lines if line.at not in shown)
            if span in pinned and not lines:
                lines = (Line(span.start, span.digest.routine),)
            if lines:
                yield Candidate(worth * weight + bonus, Part.STORY, span, lines, span.number, Tier(tier))


def quote_candidates(
    inputs: SummaryInput,
    cut: int,
    budget: int,
    focus: Focus,
    shown: Collection[float],
    rules: Collection[str],
) -> Iterator[Candidate]:
    """Newest first, each worth less the more room those after it take. The first sets the scene."""
    quotes, room = inputs.conversation.ledger.quotes, budget * _BYTES_PER_TOKEN
    shown = {*shown, *misleading(inputs, rules)}
    briefs = usuals = bound = 0
    for quote in inputs.conversation.ledger.binding:
        if quote.lead and quote.at < cut and quote.at not in shown and quote.words not in rules:
            if (bound := bound + len(quote.lead.text)) > room * _BINDING_SHARE:
                break
            yield Candidate(1.72, Part.STORY, quote.at, (quote.lead,), quote.span)
    said: set[str] = set()
    for quote in (*quotes[:1], *reversed(quotes)):
        brief, usual, full = quote.lengths
        if briefs > room and not focus.terms:
            return
        if quote.at >= cut or quote.at in shown or usual.text in said or quote.words in rules:
            continue
        said.add(usual.text)
        bonus = focus(full.text) if focus.terms else 0.0
        briefs += len(brief.text)
        usuals += len(usual.text)
        yield Candidate(
            max(1.7 - 1.6 * briefs / room, 0.3) + bonus, Part.STORY, quote.at, (brief,), quote.span
        )
        if usual is not brief:
            worth = max(1.5 - 1.3 * usuals / room, 0.3)
            if inputs.conversation.entries[quote.at].kind is Kind.PLAN:
                # What was said and done since tells more and more of what an old plan would.
                later = len(quotes) - bisect_right(quotes, quote.at, key=attrgetter("at"))
                worth = min(worth, 0.35 + 1.3 / (1 + later / 2))
            yield Candidate(worth + bonus, Part.STORY, quote.at, (usual,), quote.span)
        if full is not usual:
            # The rest of a paste is worth having when it is little.
            worth = 1.0 if quote.typed else 0.35 + 0.9 / (1 + (len(full.text) - len(usual.text)) / 900)
            yield Candidate(
                max(worth - 0.4 * usuals / room, 0.2) + bonus, Part.STORY, quote.at, (full,), quote.span
            )


@lru_cache(maxsize=1_024)
def _modelled(summaries: tuple[str, ...], at: float) -> Sequence[Length]:
    lines = (Line(at, f"Summary: {one_line(text, 9_000)}") for text in summaries)
    return tuple(Length((line,), worth) for line, worth in zip(lines, _MODEL_WORTH, strict=True))


def _focused(spans: Sequence[Span], focus: Focus) -> set[Span]:
    if not focus.terms:
        return set()
    matches = {
        span: sum(
            focus(entry.text) ** 2 for entry in span.entries if entry.kind is not Kind.RESULT or entry.failed
        )
        for span in reversed(spans)
    }
    return {span for span in nlargest(_FOCUSED_SPANS, matches, key=matches.__getitem__) if matches[span]}
