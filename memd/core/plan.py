"""The planner: what to keep and what to collapse, for one budget. Pure and deterministic.

A strategy is a pair: where the summary comes from, and a rule for the tail. `plan` runs the
strategies that need no model; the others bring their own summary to `assemble`.
"""

from collections.abc import Sequence
from hashlib import blake2b

from msgspec import Struct

from memd.core import tail
from memd.core.conversation import Conversation
from memd.core.entries import Kind
from memd.core.errors import Declined
from memd.core.marker import stamp
from memd.core.material import Material
from memd.core.memory import memory_summary
from memd.core.spans import Span
from memd.core.summary import Summary, write_summary
from memd.core.thresholds import SUMMARY_TOKENS, Thresholds
from memd.core.wishes import Wishes

_STAMP_TOKENS = 24


class Collapsed(Struct, frozen=True, gc=False):
    ref: str
    first: str
    last: str
    risk: float
    tier: int


class Compaction(Struct, frozen=True):
    id: str
    summary: str
    keep_from: str | None
    keep_call: str | None  # The tail's first tool call, for hosts whose messages carry no ids.
    covered: int  # How many entries the summary stands for.
    strategy: str
    tokens_before: int
    tokens_after: int
    spans: list[Collapsed]


def plan(material: Material, thresholds: Thresholds, wishes: Wishes) -> Compaction:
    budget = summary_budget(thresholds, wishes)
    spans = material.conversation.spans(choose_cut(material.conversation, thresholds, wishes))
    if wishes.strategy == "memory":
        if wishes.focus:
            raise Declined("The memory strategy cannot follow a focus; collapse can.")
        return assemble(material, spans, memory_summary(material, spans, budget), "memory")
    return assemble(material, spans, write_summary(material, spans, budget, wishes.focus or ""), "collapse")


def summary_budget(thresholds: Thresholds, wishes: Wishes) -> int:
    """The tokens that a summary's writer may use."""
    return (wishes.summary_tokens or min(SUMMARY_TOKENS, thresholds.largest_summary)) - _STAMP_TOKENS


def choose_cut(conversation: Conversation, thresholds: Thresholds, wishes: Wishes) -> int:
    """The index of the first entry that is kept."""
    if wishes.keep_from is not None:
        cut = tail.tail_from(conversation, wishes.keep_from)
    elif wishes.tail_tokens is not None:
        cut = tail.longest_tail(conversation, wishes.tail_tokens)
    else:
        meter = conversation.meter
        summary = round(summary_budget(thresholds, wishes) * meter.ratio)
        room = thresholds.after_compaction - meter.overhead - summary
        cut = tail.usual_tail(conversation, min(tail.MOST_TOKENS, room))
    if cut == 0:
        raise Declined("There is nothing to compact yet.")
    return cut


def assemble(material: Material, spans: Sequence[Span], summary: Summary, strategy: str) -> Compaction:
    conversation = material.conversation
    meter, host_id, cut = conversation.meter, conversation.branch.host_id, spans[-1].stop
    kept = conversation.entries[cut:]
    plan_id = blake2b(f"{cut}\0{summary.text}".encode(), digest_size=6).hexdigest()
    text = stamp(plan_id, summary.text)
    counted = sum(conversation.costs[line] for line in text.split("\n"))  # Most lines are counted already.
    added = round(counted * meter.ratio) + meter.tokens(cut, cut + len(kept))
    return Compaction(
        id=plan_id,
        summary=text,
        keep_from=host_id(kept[0].id) if kept else None,
        keep_call=next((entry.call for entry in kept if entry.kind is Kind.CALL), None),
        covered=cut,
        strategy=strategy,
        tokens_before=meter.used,
        tokens_after=meter.overhead + added,
        spans=[
            Collapsed(span.ref, span.entries[0].id, span.entries[-1].id, material.risk(span), tier)
            for span, tier in zip(spans, summary.tiers, strict=True)
        ],
    )
