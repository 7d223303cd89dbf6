"""The facts that MEMORY.md shows."""

from collections.abc import Sequence

from memd.core.facts import Fact, Section
from memd.core.material import Material
from memd.core.spans import Span
from memd.core.summary import Summary, write_summary

MEMORY_TOKENS = 12_000


def memory_facts(material: Material, budget: int = MEMORY_TOKENS) -> list[Fact]:
    """One fact for each line of the file, in its order, with the person's edits applied."""
    return [Fact(f"file:{path}", Section.FILES, path) for path in material.conversation.ledger.read]


def memory_summary(material: Material, spans: Sequence[Span], budget: int) -> Summary:
    return write_summary(material, spans, budget)
