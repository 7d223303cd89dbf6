"""Everything that a summary or MEMORY.md is written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.spans import Span
from memd.core.memory.facts import Insight, Overlay


@dataclass(frozen=True)
class SummaryInput:
    """A conversation, with what a model and the person have added to it."""

    conversation: Conversation
    project: str = ""
    insights: Mapping[str, Insight] = field(default_factory=dict)  # By span key.
    overlay: Overlay = field(default_factory=Overlay)

    @property
    def modelled(self) -> list[tuple[Span, Insight]]:
        """The spans of this branch that a model has answered for, oldest first."""
        spans = self.conversation.sealed if self.insights else []
        return [(span, insight) for span in spans if (insight := self.insights.get(span.key))]

    def risk(self, span: Span) -> float:
        """How much is lost by collapsing a span: the graver of the digest's and the model's estimate."""
        insight = self.insights.get(span.key) if self.insights else None
        return round(max(span.digest.risk, insight.risk if insight else 0.0), 2)
