"""Messages that a program pushes, in its provider's own form."""

import msgspec

from memd.core.conversation.entries import Record
from memd.core.errors import MemdError
from memd.hosts import anthropic_messages, openai_items
from memd.hosts.decoding import Tokens, cleaned
from memd.hosts.draft import Draft, text_of, texts
from memd.hosts.source import Json


def read(format: str, message: Json, id: str, previous: Record | None = None) -> Record:
    """One record for one message. `previous` joins the Responses items of one response."""
    if format not in ("anthropic", "openai"):
        raise MemdError('The format of messages must be "anthropic" or "openai".')
    draft = Draft(id)
    try:
        message = cleaned(message)
        typed = message.get("memd_origin") != "injected"
        if format == "anthropic":
            _read_anthropic(draft, message, typed)
        else:
            _read_openai(draft, message, typed, previous)
    except ValueError as error:
        raise MemdError(f"A message is not in {format} form: {error}.") from None
    return draft.record()


class _Usage(anthropic_messages.Usage):
    """The Responses API shares Anthropic's names, and counts cached tokens within its input."""

    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None


def context_tokens(usage: Json) -> int:
    """The size of the context after the response that either provider's `usage` describes."""
    try:
        counts = msgspec.convert(usage, _Usage)
    except msgspec.ValidationError as error:
        raise MemdError(f"The usage is in neither provider's form: {error}.") from None
    if counts.prompt_tokens:
        return counts.prompt_tokens + (counts.completion_tokens or 0)
    return counts.context


def _read_anthropic(draft: Draft, raw: Json, typed: bool) -> None:
    message = msgspec.convert(raw, anthropic_messages.Message)
    _check(message.role, "user", "assistant", "system")
    for block in message.blocks:
        _require(block, "type", *_ANTHROPIC_FIELDS.get(str(block.get("type")), ()))
    if message.role == "assistant":
        anthropic_messages.read_assistant(draft, message)
    elif message.role == "user":
        for block in message.results:
            anthropic_messages.read_result(draft, block)
        draft.user(texts(message.beside_results), typed)
    else:
        draft.injected(text_of(message.content))


_ANTHROPIC_FIELDS = {"text": ["text"], "tool_use": ["id", "name"], "tool_result": ["tool_use_id"]}
_OPENAI_FIELDS = {
    "tool": ["tool_call_id"],
    "function_call": ["call_id", "name"],
    "function_call_output": ["call_id"],
}


def _read_openai(draft: Draft, raw: Json, typed: bool, previous: Record | None) -> None:
    item = msgspec.convert(raw, openai_items.Item)
    _require(raw, *_OPENAI_FIELDS.get(item.role or item.type, ()))
    if item.type == "message":
        _check(item.role, "user", "assistant", "tool", "function", "system", "developer")
        if item.content is None and item.role == "user":
            raise ValueError("`content` is missing")
    if previous and openai_items.is_from_model(item):
        draft.response = next((entry.response for entry in previous.entries if entry.response), draft.id)
    openai_items.read_item(draft, item, raw, typed)
    if item.type == "reasoning" and not draft.entries:
        draft.hidden_thinking()


def _check(role: str, *roles: str) -> None:
    if role not in roles:
        raise ValueError(f"`role` must be one of {', '.join(roles)}")


def _require(fields: Json, *names: str) -> None:
    for name in names:
        if not isinstance(fields.get(name), str):
            raise ValueError(f"`{name}` must be a string")
