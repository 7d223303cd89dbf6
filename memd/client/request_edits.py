"""Applying memd's edits to Anthropic messages, Chat Completions messages or Responses items."""

from collections.abc import Sequence
from typing import Any

from memd.client.history import FOLDED, ORIGIN, Copy, History, Json, blocks_of, is_from_model, plain, snapshot
from memd.core.text.marker import ACKNOWLEDGEMENT

_ADDITIONS_CHARS = 300
_TEXTS = ("text", "input_text", "output_text")
_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
# Items that are valid without their id. With it, the API insists on the reasoning that led to them.
_STANDALONE = ("message", "function_call", "custom_tool_call")


def apply(history: History, edits: Sequence[Json]) -> list[Any]:
    """The messages to send. They are copies, which the caller may change."""
    start, unsigned = history.preamble, -1
    prefix: Json = {"texts": []}
    by_message: dict[int, list[Json]] = {}
    for edit in edits:
        position = int(edit["message"])
        if edit["op"] == "replace_prefix":
            start, prefix = position + 1, edit
        elif edit["part"] == "thinking":
            unsigned = max(unsigned, position)
        else:
            by_message.setdefault(position, []).append(edit)
    kept = _unmarked(_edited(history, start, unsigned, by_message))
    following = history.copies[next(iter(kept))] if kept else {}
    leading = prefix.get("messages") or _record(prefix["texts"], following)
    view = Copy([*leading, *kept.values()], [*[-1] * len(leading), *kept], len(history.given))
    history.last_view = view
    return list(snapshot([*history.given[: history.preamble], *view.messages]))


def _edited(history: History, start: int, unsigned: int, edits: dict[int, list[Json]]) -> dict[int, Any]:
    """The messages from `start` on, by position, with no thinking up to `unsigned`."""
    kept = dict(enumerate(history.given[start:], start))
    for position in {*edits, *range(start, unsigned + 1)} & kept.keys():
        stale = position <= unsigned and is_from_model(history.copies[position])
        if stale or position in edits:
            message = kept[position] = plain(kept[position])
            if stale and not _needed_by_next(history, position):
                _remove_thinking(message)
            for edit in edits.get(position, []):
                _apply_one(message, edit)
            if _is_empty(message):
                del kept[position]
    return kept


def _unmarked(kept: dict[int, Any]) -> dict[int, Any]:
    for position in [at for at, message in kept.items() if isinstance(message, dict) and ORIGIN in message]:
        if (message := kept[position]) == FOLDED:
            del kept[position]
        else:
            kept[position] = {key: value for key, value in message.items() if key != ORIGIN}
    return kept


def _record(texts: Sequence[str], following: Json) -> list[Json]:
    """Some chat templates refuse two user messages in a row. The base stays apart, to stay cached."""
    messages = []
    for text in filter(None, [*texts[:1], "\n\n".join(texts[1:])]):
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": ACKNOWLEDGEMENT}]
    return messages if following.get("role") == "user" else messages[:-1]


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
        holder[key] = edit["text"] if clearing else _ending_in(edit["text"], content or "")
        return
    texts = [block for block in content if block.get("type") in _TEXTS]
    if not texts:
        of_responses = key == "output" or any(b.get("type") in ("input_image", "input_file") for b in content)
        texts = [{"type": "input_text" if of_responses else "text", "text": ""}]
        content.append(texts[0])
    last = texts[-1]
    last["text"] = edit["text"] if clearing else _ending_in(edit["text"], last["text"])
    if clearing:
        last.pop("citations", None)
        holder[key] = [block for block in content if block is last or _outlasts_the_text(block)]


def _ending_in(addition: str, text: str) -> str:
    """A message of a stored view has its tag or reminder already."""
    return text if addition in text[-_ADDITIONS_CHARS:] else text + addition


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
