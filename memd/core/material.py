"""Everything that a summary or MEMORY.md is written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from memd.core.conversation import Conversation
from memd.core.facts import Insight, Overlay


@dataclass(frozen=True)
class Material:
    conversation: Conversation
    project: str = ""
    insights: Mapping[str, Insight] = field(default_factory=dict)  # By span key.
    overlay: Overlay = field(default_factory=Overlay)
