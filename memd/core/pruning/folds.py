"""Putting a compaction in place of old rounds: as a new base, or as a delta behind a frozen one."""

from msgspec.structs import replace

from memd.core import tail
from memd.core.entries import Kind
from memd.core.marker import stamp
from memd.core.material import Material
from memd.core.plan import Compaction, assemble, plan, summary_budget
from memd.core.pruning.decisions import Fold
from memd.core.pruning.shape import Shape
from memd.core.summary import Summary, write_summary
from memd.core.thresholds import Thresholds
from memd.core.wishes import Wishes

_NEWER = "This continues the record above. Where the two differ, this one is newer."
_SPAN_TOKENS = 50  # With less than this for each span, a delta is full.
_LEAST_DELTA_TOKENS = 600


def usual_cut(shape: Shape, room: int) -> int:
    """The usual tail within `room`, and at least the last round, which the model may not have read yet."""
    conversation = shape.conversation
    cap = min(tail.MOST_TOKENS, room, shape.tokens(shape.start, shape.end) // 2)
    starts = reversed(conversation.rounds.starts)
    last = next((start for start in starts if conversation.entries[start].kind is not Kind.SUMMARY), 0)
    cut = tail.usual_tail(conversation, cap, floor=shape.start if shape.fold else None)
    return min(cut, last) if last >= shape.start else shape.end


def based_on(compaction: Compaction, material: Material) -> Fold:
    return Fold(compaction, compaction.summary, compaction.covered, material.overlay)


def hard_fold(material: Material, thresholds: Thresholds, wishes: Wishes, cut: int) -> Fold:
    return based_on(plan(material, thresholds, cutting_at(material, wishes, cut)), material)


def cutting_at(material: Material, wishes: Wishes, cut: int) -> Wishes:
    entries = material.conversation.entries
    if cut == len(entries):
        return replace(wishes, keep_from=None, tail_tokens=0)
    return replace(wishes, keep_from=entries[cut].id)


def soft_fold(material: Material, thresholds: Thresholds, wishes: Wishes, cut: int, old: Fold) -> Fold | None:
    """The old base with a new delta. None when the base is out of date, or the delta has no room."""
    budget = delta_budget(thresholds, wishes)
    if material.overlay != old.overlay or wishes.strategy != "collapse" or budget < _LEAST_DELTA_TOKENS:
        return None
    spans = material.conversation.spans(cut)
    based = sum(span.stop <= old.base_cut for span in spans)
    if (len(spans) - based) * _SPAN_TOKENS > budget or based > len(old.compaction.spans):
        return None
    story = write_summary(material, spans, budget, told=based)
    delta = f"{_NEWER}\n{story.text}"
    tiers = [*(span.tier for span in old.compaction.spans[:based]), *story.tiers[based:]]
    _, _, base = old.base.partition("\n")
    compaction = assemble(material, spans, Summary(f"{base}\n\n{delta}", tiers), "collapse")
    return replace(old, compaction=compaction, delta=stamp(compaction.id, delta), restored=())


def delta_budget(thresholds: Thresholds, wishes: Wishes) -> int:
    return summary_budget(thresholds, wishes) // 2
