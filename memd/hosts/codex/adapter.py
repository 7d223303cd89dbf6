"""Fitting a compaction to Codex, whose gateway asks for it."""

from memd.core.compaction.options import CompactOptions
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Header, Kind
from memd.core.errors import Declined
from memd.hosts.adapter import LAGGING, Adapter, Served


class CodexAdapter(Adapter, frozen=True, kw_only=True):
    """The thread that Codex asks its provider to summarise."""

    last_result: str = ""  # The id of the last call that has a result.
    automatic: bool = True

    def options(self) -> CompactOptions:
        """Codex keeps nothing of the agent's, so the summary covers the last step too."""
        return CompactOptions(tail_tokens=0, trigger="proactive" if self.automatic else "manual")

    def is_written(self, conversation: Conversation) -> bool:
        results = (entry.call for entry in reversed(conversation.entries) if entry.kind is Kind.RESULT)
        return not self.last_result or self.last_result in results

    def fit(self, served: Served, session: Header, conversation: Conversation, milliseconds: float) -> Served:
        if not self.is_written(conversation):
            raise Declined(LAGGING)
        return served
