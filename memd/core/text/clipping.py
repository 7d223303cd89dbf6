"""Making text shorter: its start, its two ends, or parts of a given size."""

import re
from collections.abc import Iterator

_LONG_PATH = re.compile(r"(?<![\w:/.~-])/(?:[\w.@-]{1,80}/){3,20}(?=[\w.@-]{1,80}/[\w.@-])")


def shorten(text: str, limit: int) -> str:
    """At most about `limit` bytes, which follow tokens more closely than characters do."""
    if len(text) <= limit // 4 or len(data := text.encode()) <= limit:
        return text
    start = data[:limit].decode(errors="ignore")
    space = start.rfind(" ", -20)
    return f"{start[:space] if space > 0 else start}…"


def both_ends(text: str, limit: int) -> str:
    """A long message sets the scene first and asks last, so its middle goes."""
    data = text.encode()
    if len(data) <= limit + 20:
        return text
    end = data[-limit // 3 :].decode(errors="ignore")
    return f"{shorten(text, 2 * limit // 3)} […] {end[end.find(' ', 0, 20) + 1 :]}"


def short_paths(text: str) -> str:
    return _LONG_PATH.sub("…/", text) if "/" in text else text


def listed(items: list[str], most: int) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def pieces(text: str, size: int) -> Iterator[str]:
    """`text` in parts of at most `size` bytes, divided at the end of a line or a word where there is one."""
    at = 0
    while at < len(text):
        piece = text[at : at + size].encode()[:size].decode(errors="ignore")
        if at + len(piece) < len(text):
            half = len(piece) // 2
            piece = piece[: piece.rfind("\n", half) + 1 or piece.rfind(" ", half) + 1 or len(piece)]
        at += len(piece)
        yield piece
