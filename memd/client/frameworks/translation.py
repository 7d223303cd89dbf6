"""A framework's messages as memd reads them, and memd's view as that framework's messages again.

Each part of a message becomes one block in Anthropic's form, marked with where it came from. A view only
keeps, removes or replaces blocks, so what it keeps is the framework's own object, with all that memd cannot
see in it.
"""

import json
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from memd.client.history import Json, injected

M = TypeVar("M")

_SOURCE = "memd_part"


class Role(StrEnum):
    """Whose words a part is."""

    SYSTEM = "system"
    USER = "user"
    INJECTED = "injected"  # In the user's role, but written by a program.
    ASSISTANT = "assistant"


class Part(NamedTuple):
    """One part of a message: the block that memd reads, and what the framework holds."""

    role: Role
    block: Json
    native: Any


class Dialect(Protocol[M]):
    """How one framework's messages are taken apart and put together."""

    def split(self, message: M) -> list[Part]: ...

    def text(self, role: Role, text: str, replaced: Part | None) -> Any:
        """A native part that holds only `text`. If it replaces a tool's result, it is a result too."""

    def join(self, role: Role, parts: list[Any], original: M | None) -> M:
        """A message of these native parts. The rest is as in `original`, which must not be changed."""


def text(text: str) -> Json:
    return {"type": "text", "text": text}


def thinking(text: str | None) -> Json:
    return {"type": "thinking", "thinking": text or ""}


def call(id: str, name: str, arguments: object) -> Json:
    given = arguments if isinstance(arguments, dict) else {"input": arguments}
    return {"type": "tool_use", "id": id, "name": name, "input": given}


def result(id: str, content: list[Json], failed: bool) -> Json:
    return {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed}


def data(value: object) -> Json:
    """What a tool returned, as the model will read it."""
    return text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


def attachment(media_type: str, content: object = None) -> Json:
    """A file. memd keeps the content only of one that is text."""
    if media_type.startswith("text") and isinstance(content, str | bytes):
        readable = content if isinstance(content, str) else content.decode(errors="replace")
        return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": readable}}
    return {"type": "image" if media_type.startswith("image") else "document"}


def opaque() -> Json:
    """A part that means nothing to memd. It stays until its message is folded."""
    return text("")


def is_result(part: Part | None) -> bool:
    return part is not None and part.block["type"] == "tool_result"


class _Shown(NamedTuple):
    """One block of a view, and the native message that it goes into."""

    message: int  # Its position in the history, or below zero for a message that memd wrote.
    role: Role
    block: Json


class Translation(Generic[M]):
    """One history in both forms."""

    def __init__(self, dialect: Dialect[M], history: Sequence[M]) -> None:
        self._dialect = dialect
        self._history = list(history)
        self._parts = [dialect.split(message) for message in history]
        self.messages = [message for at in range(len(history)) for message in self._for_memd(at)]

    def back(self, view: Sequence[Json]) -> list[M]:
        """A view of `messages`, in the framework's form."""
        blocks = (shown for at, message in enumerate(view) for shown in _blocks(message, -1 - at))
        return [self._native(at, list(own)) for at, own in groupby(blocks, lambda shown: shown.message)]

    def _for_memd(self, at: int) -> Iterator[Json]:
        for role, parts in groupby(enumerate(self._parts[at]), lambda numbered: numbered[1].role):
            content = [part.block | {_SOURCE: [at, number]} for number, part in parts]
            if role is Role.INJECTED:
                yield injected({"role": "user", "content": content})
            else:
                yield {"role": role.value, "content": content}

    def _native(self, at: int, shown: list[_Shown]) -> M:
        parts, role = list(map(self._native_part, shown)), shown[-1].role
        if at < 0:
            return self._dialect.join(role, parts, None)
        if list(map(id, parts)) == [id(part.native) for part in self._parts[at]]:
            return self._history[at]
        return self._dialect.join(role, parts, self._history[at])

    def _native_part(self, shown: _Shown) -> Any:
        block = dict(shown.block)
        if not (source := block.pop(_SOURCE, None)):
            return self._dialect.text(shown.role, block["text"], None)
        part = self._parts[source[0]][source[1]]
        if block == part.block:
            return part.native
        return self._dialect.text(shown.role, block["content" if is_result(part) else "text"], part)


def _blocks(message: Json, unmarked: int) -> list[_Shown]:
    """A block that memd wrote goes into the same message as the framework's blocks beside it."""
    content = message["content"]
    blocks = [text(content)] if isinstance(content, str) else content
    home = next((block[_SOURCE][0] for block in blocks if _SOURCE in block), unmarked)
    return [_Shown(block.get(_SOURCE, [home])[0], Role(message["role"]), block) for block in blocks]
