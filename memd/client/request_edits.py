"""Applying memd's edits to Anthropic messages, Chat Completions messages or Responses items."""

from collections.abc import Sequence
from typing import Any

from memd.client.history import ORIGIN, History, Json, blocks_of, is_from_model, plain, snapshot

_TEXTS = ("text", "input_text", "output_text")
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
# Items that are valid without their id. With it, the API insists on the reasoning that led to them.
_STANDALONE = ("message", "function_call", "custom_tool_call")


def apply(history: History, edits: Sequence[Json]) -> list[Any]:
    """The messages to send. They are copies, which the caller may change."""
    start, unsigned = history.preamble, -1
    leading: list[Json] = []
    by_message: dict[int, list[Json]] = {}
    for edit in edits:
        position = int(edit["message"])
        if edit["op"] == "replace_prefix":
            start = position + 1
            leading = edit.get("messages") or [{"role": "user", "content": text} for text in edit["texts"]]
        elif edit["part"] == "thinking":
            unsigned = max(unsigned, position)
        else:
            by_message.setdefault(position, []).append(edit)
    shown: list[Any] = snapshot([*history.given[: history.preamble], *leading])
    for position in range(start, len(history.given)):
        own = by_message.get(position, [])
        stale = position <= unsigned and is_from_model(history.copies[position])
        if not own and not stale:
            shown.append(snapshot(history.given[position]))
            continue
        message = plain(history.given[position])
        if stale and not _needed_by_next(history, position):
            _remove_thinking(message)
        for edit in own:
            _apply_one(message, edit)
        if not _is_empty(message):
            shown.append(message)
    return [_unmarked(message) for message in shown]


def _apply_one(message: Json, edit: Json) -> None:
    if edit["op"] == "remove":
        _remove_call(message, edit["call"])
    elif edit["part"] == "text" or message.get("role") in ("tool", "function"):
        _rewrite(message, "content", edit)
    elif message.get("type") in _TEXT_OUTPUTS:
        _rewrite(message, "output", edit)
    else:  # The results of tools that the provider runs have a fixed form, and stay as they are.
        for block in blocks_of(message):
            if block.get("type") == "tool_result" and block.get("tool_use_id") == edit["call"]:
                _rewrite(block, "content", edit)


def _rewrite(holder: Json, key: str, edit: Json) -> None:
    content, clearing = holder.get(key), edit["op"] == "clear"
    if not isinstance(content, list) or (clearing and edit["part"] == "result"):
        holder[key] = edit["text"] if clearing else (content or "") + edit["text"]
        return
    texts = [block for block in content if block.get("type") in _TEXTS]
    if not texts:
        of_responses = key == "output" or any(b.get("type") in ("input_image", "input_file") for b in content)
        texts = [{"type": "input_text" if of_responses else "text", "text": ""}]
        content.append(texts[0])
    last = texts[-1]
    last["text"] = edit["text"] if clearing else last["text"] + edit["text"]
    if clearing:
        last.pop("citations", None)
        holder[key] = [block for block in content if block is last or _outlasts_the_text(block)]


def _outlasts_the_text(block: Json) -> bool:
    return str(block.get("type")).endswith(("tool_use", "tool_result", "thinking", "compaction"))


def _remove_call(message: Json, call: str) -> None:
    """A call, or its result: whichever this message holds."""
    if message.get("role") not in ("user", "assistant"):
        message.clear()
    elif message.get("function_call"):
        del message["function_call"]
    elif calls := message.pop("tool_calls", None):
        if others := [other for other in calls if other.get("id") != call]:
            message["tool_calls"] = others
    else:
        kept = (b for b in blocks_of(message) if call not in (b.get("id"), b.get("tool_use_id")))
        message["content"] = list(kept)


def _remove_thinking(message: Json) -> None:
    if message.get("type") == "reasoning":
        message.clear()
        return
    if message.get("type") in _STANDALONE:
        message.pop("id", None)
    for key in "reasoning_content", "reasoning":
        if isinstance(message.get(key), str):
            message[key] = ""  # Some servers refuse a tool call whose message lacks the field.
    if blocks := blocks_of(message):
        message["content"] = [block for block in blocks if not str(block.get("type")).endswith("thinking")]


def _needed_by_next(history: History, position: int) -> bool:
    """Reasoning that leads to a call which cannot be sent without it."""
    kinds = [str(message.get("type")) for message in history.copies[position : position + 2]]
    return kinds[0] == "reasoning" and kinds[-1].endswith("_call") and kinds[-1] not in _STANDALONE


def _is_empty(message: Json) -> bool:
    if message.get("role") in ("user", "assistant"):
        return not any(map(message.get, ("content", "tool_calls", "function_call", "refusal", "audio")))
    return not message


def _unmarked(message: Any) -> Any:
    if isinstance(message, dict):
        message.pop(ORIGIN, None)
    return message
