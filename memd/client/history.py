"""The caller's messages, in any of the three APIs' forms, and the copy of them that memd is given."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from memd.core.text.tokens import estimate

Json = dict[str, Any]

ORIGIN = "memd_origin"

_PUSH_CHARS = 500_000
_LONGEST_TEXT = 4_000_000
_MEDIA = {"image", "image_url", "input_image", "computer_screenshot", "document", "file", "input_file"}
_OPENAI_KEYS = {"tool_calls", "function_call", "reasoning_content", "reasoning", "refusal"}
_OPENAI_PARTS = {"input_text", "output_text", "image_url", "input_image", "input_file", "refusal"}


def injected(message: str | Mapping[str, Any]) -> Json:
    """A user message that no person typed, so that memd never quotes it as the person's words."""
    fields = {"role": "user", "content": message} if isinstance(message, str) else message
    return {**fields, ORIGIN: "injected"}


class History:
    """The caller's messages, with memd's copy of each."""

    def __init__(self) -> None:
        self.given: list[Any] = []
        self.copies: list[Json] = []
        self.format = "anthropic"  # Messages of text alone read the same in either form.
        self.preamble = 0  # How many system messages lead.
        self._shown: list[Any] = []  # The last view, and how many messages it stood for.
        self._behind_shown = 0

    def update(self, messages: Sequence[Any]) -> int:
        """Take in the messages as they are now. Returns how many of the earlier ones still stand."""
        same = _shared(messages, self.given)
        if same < self._behind_shown and 0 < _shared(messages, self._shown) == len(self._shown):
            # The caller has added to the last view. The originals behind it must not be lost.
            messages = [*self.given[: self._behind_shown], *messages[len(self._shown) :]]
            same = _shared(messages, self.given)
        preamble = next((at for at, m in enumerate(messages) if not _is_system(m)), len(messages))
        # A system prompt is never folded and may change with every call, so memd gets a blank for it.
        copies = [
            {"role": "system", "content": ""} if at < preamble else _for_memd(plain(messages[at]))
            for at in range(same, len(messages))
        ]
        standing = same + _shared(copies, self.copies[same:])
        self.given[same:], self.copies[same:] = snapshot(messages[same:]), copies
        self.preamble = preamble
        if any(map(_is_openai, copies)):
            self.format = "openai"
        return standing

    def show(self, view: list[Any]) -> list[Any]:
        self._shown, self._behind_shown = snapshot(view), len(self.given)
        return view

    @property
    def preamble_tokens(self) -> int:
        return tokens_of(self.given[: self.preamble])

    def batches(self, start: int, stop: int) -> Iterator[range]:
        """These positions, in runs that are small enough for one push."""
        size = 0
        for at in range(start, stop):
            size += len(str(self.copies[at]))
            if size >= _PUSH_CHARS or at == stop - 1:
                yield range(start, at + 1)
                start, size = at + 1, 0

    def responses(self, start: int) -> list[int]:
        """The position of the last message of each response from `start` on."""
        from_model = [*map(is_from_model, self.copies[start:]), False]
        return [
            at for at, (this, following) in enumerate(pairwise(from_model), start) if this and not following
        ]


def plain(value: Any) -> Any:
    """A deep copy, with an SDK's objects as the SDK itself would send them."""
    if isinstance(value, str):
        return value
    if hasattr(value, "model_dump"):
        unsent = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude=unsent)
    if isinstance(value, dict | Mapping):
        return {key: plain(member) for key, member in value.items()}
    return [plain(member) for member in value] if isinstance(value, list | tuple) else value


def snapshot(value: Any) -> Any:
    """A copy that shares texts and SDK objects with `value`, so that comparing the two is quick."""
    if isinstance(value, dict):
        return {key: snapshot(member) for key, member in value.items()}
    return [snapshot(member) for member in value] if isinstance(value, list) else value


def tokens_of(messages: Sequence[Any]) -> int:
    return sum(estimate(json.dumps(_for_memd(plain(message)))) for message in messages)


def is_from_model(message: Json) -> bool:
    kind = str(message.get("type"))
    return message.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def _shared(these: Sequence[Any], those: Sequence[Any]) -> int:
    differing = (at for at, (this, that) in enumerate(zip(these, those, strict=False)) if this != that)
    return next(differing, min(len(these), len(those)))


def _is_system(message: Any) -> bool:
    return isinstance(message, Mapping) and message.get("role") in ("system", "developer")


def _is_openai(message: Any) -> bool:
    if not isinstance(message, dict):
        return False
    return (
        message.get("role") not in ("user", "assistant", "system")
        or message.get("content") is None
        or not _OPENAI_KEYS.isdisjoint(message)
        or any(str(block.get("type")) in _OPENAI_PARTS for block in blocks_of(message))
    )


def _for_memd(value: Any, in_arguments: bool = False) -> Any:
    """Without what memd would not keep: media, and cache marks, which move from call to call."""
    if isinstance(value, dict):
        if not in_arguments and str(value.get("type")) in _MEDIA:
            return {"type": value["type"]}
        kept = (key for key in value if in_arguments or key != "cache_control")
        return {str(key): _for_memd(value[key], in_arguments or key == "input") for key in kept}
    if isinstance(value, list):
        return [_for_memd(member, in_arguments) for member in value]
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return str(value)[:_LONGEST_TEXT]
