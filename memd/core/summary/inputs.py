"""Everything that a summary or MEMORY.md is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.spans import Span
from memd.core.handover.handover import Chapter, Handover, history_of, standing
from memd.core.memory.facts import Insight, Overlay


@dataclass(frozen=True)
class SummaryInput:
    """A conversation, with what a model and the person have added to it."""

    conversation: Conversation
    project: str = ""
    insights: Mapping[str, Insight] = field(default_factory=dict)  # By span key.
    overlay: Overlay = field(default_factory=Overlay)
    all_handovers: Sequence[Handover] = ()  # Of any branch.

    @property
    def handovers(self) -> list[Handover]:
        """Those of this branch, oldest first."""
        return standing(self.all_handovers, self.conversation)

    @property
    def handover(self) -> Handover | None:
        """The newest of this branch."""
        return next(reversed(self.handovers), None)

    @property
    def seen(self) -> int:
        """How many entries the newest hand-over stands for."""
        return handover.seen if (handover := self.handover) else 0

    @property
    def history(self) -> list[Chapter]:
        return history_of(self.handovers)

    @property
    def modelled(self) -> list[tuple[Span, Insight]]:
        """The spans of this branch that a model has answered for, oldest first."""
        spans = self.conversation.sealed if self.insights else []
        return [(span, insight) for span in spans if (insight := self.insights.get(span.key))]

    def risk(self, span: Span) -> float:
        """How much is lost by collapsing a span: the graver of the digest's and the model's estimate."""
        insight = self.insights.get(span.key) if self.insights else None
        return round(max(span.risk, insight.risk if insight else 0.0), 2)
