"""The text of a compaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from memd.core.material import Material
from memd.core.spans import Span
from memd.core.tokens import clip


@dataclass(frozen=True)
class Summary:
    text: str
    tiers: Sequence[int]  # For each span: 1 (longest) to 4, or 5 when merged into a range.


def write_summary(material: Material, spans: Sequence[Span], budget: int, focus: str = "") -> Summary:
    text = "\n".join(f"[{span.ref}] {line}" for span in spans for line in span.digest.lines)
    return Summary(clip(text, budget, material.conversation.count), [1] * len(spans))
