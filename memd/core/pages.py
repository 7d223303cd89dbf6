"""Original entries as an agent reads them back: labelled, and cut into pages."""

import re
from collections.abc import Iterable, Iterator

from memd.core.entries import Entry, Kind, Origin
from memd.core.spans import entry_ref

PAGE_BYTES = 45_000  # About 15K tokens, and under what any host allows a tool to return.


def label(entry: Entry) -> str:
    """Who or what an entry is from, such as "person", "call Bash" or "result Bash failed"."""
    if entry.kind is Kind.TEXT:
        return entry.origin.value
    origin = "person" if entry.origin is Origin.PERSON else ""
    name = re.sub(r"[^\w.:-]", "_", entry.name[:60])
    return " ".join(filter(None, [origin, entry.kind.value, name, "failed" * entry.failed]))


def labelled(index: int, entry: Entry, text: str) -> str:
    return f"[{entry_ref(index)} {label(entry)}]\n{text}\n\n"


def pages(blocks: Iterable[str], size: int = PAGE_BYTES) -> Iterator[str]:
    """Joined, the pages are the blocks again. Only a block that is larger than a page is divided."""
    page: list[str] = []
    used = 0
    for block in blocks:
        for piece in pieces(block, size):
            length = len(piece.encode())
            if used + length > size:
                yield "".join(page)
                page, used = [], 0
            page.append(piece)
            used += length
    yield "".join(page)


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
