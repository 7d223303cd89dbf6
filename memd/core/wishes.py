"""What a caller may choose about a compaction."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from memd.core.thresholds import LEAST_SUMMARY_TOKENS

Strategy = Literal["collapse", "memory", "full", "auto", "handoff"]
SummaryTokens = Annotated[int, Meta(ge=LEAST_SUMMARY_TOKENS, le=1_000_000)]


class Wishes(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the configuration and the policies."""

    summary_tokens: SummaryTokens | None = None
    tail_tokens: Annotated[int, Meta(ge=0)] | None = None
    strategy: Strategy | None = None
    focus: Annotated[str, Meta(max_length=10_000)] | None = None
    keep_from: str | None = None
