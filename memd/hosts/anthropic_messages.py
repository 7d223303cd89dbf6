"""Anthropic's Messages format, as programs push it and as Claude Code stores it."""

from typing import Any

from msgspec import Struct

from memd.core.conversation.entries import Kind, Stop
from memd.hosts.decoding import Tokens, mapping, string
from memd.hosts.draft import Draft, text_of
from memd.hosts.source import Json


class Usage(Struct):
    """The token counts of one response."""

    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    cache_read_input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None
    iterations: list["Usage"] | None = None

    @property
    def context(self) -> int:
        if self.iterations and len(self.iterations) > 1:
            return self.iterations[-1].context  # The other fields add up the passes over one context.
        cached = (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        return (self.input_tokens or 0) + cached + (self.output_tokens or 0)


class Message(Struct):
    content: str | list[dict[str, Any]]
    role: str = ""
    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None

    @property
    def stop(self) -> Stop | None:
        if not self.stop_reason:
            return None
        return Stop.ENDED if self.stop_reason in ("end_turn", "stop_sequence") else Stop.CONTINUES

    @property
    def blocks(self) -> list[Json]:
        return [{"type": "text", "text": self.content}] if isinstance(self.content, str) else self.content

    @property
    def results(self) -> list[Json]:
        return [block for block in self.blocks if block.get("type") == "tool_result"]

    @property
    def beside_results(self) -> list[Json]:
        return [block for block in self.blocks if block.get("type") != "tool_result"]


def read_assistant(draft: Draft, message: Message) -> None:
    for block in message.blocks:
        kind = string(block.get("type"))
        if kind.endswith("thinking"):
            draft.assistant(string(block.get("thinking")), Kind.THINKING)
        elif kind.endswith("tool_use"):
            draft.call(string(block.get("id")), string(block.get("name")), mapping(block.get("input")))
        elif kind.endswith("tool_result"):  # Of a tool that the provider runs.
            read_result(draft, block)
        elif kind == "compaction":
            draft.summary(string(block.get("content")))
        else:
            draft.assistant(text_of(block))
    if draft.entries and draft.entries[-1].kind is Kind.TEXT:
        draft.stop(message.stop)


def read_result(draft: Draft, block: Json) -> None:
    call = draft.close(string(block.get("tool_use_id")))
    draft.result(call, text_of(block.get("content")), failed=block.get("is_error") is True)
