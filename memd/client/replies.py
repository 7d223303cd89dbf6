"""Reading what a provider answered: how much it counted, or that the prompt was too long."""

import re
from collections.abc import Mapping
from typing import Any

from memd.client.history import Json, plain

_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "prompt_tokens",
    "completion_tokens",
    "iterations",
)
_TOO_LONG = re.compile(
    r"prompt is too long|context[_ ]length[_ ]exceeded|maximum context length"
    r"|exceeds? (?:the )?(?:available )?context (?:window|limit|size)",
    re.IGNORECASE,
)
_LIMIT = re.compile(r"> (\d{4,8}) maximum|maximum context length is (\d{4,8})\b")


def usage_in(value: Any) -> Json:
    """The counts in a usage, a response or a stream's event. Empty if it has none."""
    for wrapper in "message", "response", "usage":
        value = _field(value, wrapper) or value
    return {name: plain(count) for name in _COUNTS if (count := _field(value, name))}


def counts_the_input(usage: Json) -> bool:
    """A stream's last event may count only the output, which says nothing of the context."""
    return bool(usage.keys() - {"output_tokens", "completion_tokens"})


def is_too_long(error: BaseException) -> bool:
    return bool(_TOO_LONG.search(f"{getattr(error, 'code', '')} {error}"))


def window_in(error: BaseException) -> int | None:
    match = _LIMIT.search(str(error))
    return int(match[1] or match[2]) if match else None


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
