"""Shortening Markdown by its structure, so that what is kept still means what it meant.

The unit is a paragraph, list or table, together with the heading or the words that lead in to it.
"""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from memd.core.text.clipping import shorten
from memd.core.text.sentences import BULLET, sentence_bounds

GAP = "…"

_MOST_CHARS = 60_000
_CODE_BYTES = 300  # Short code is a command or a shape to keep. Long code is a copy of what files hold.
_OPENING_BYTES = 120  # A thinned line keeps its sentences until it has this much.
_TITLE_BYTES = 60
_FEWEST_ITEMS = 3  # Of a list or a table that is cut.
_COLONS = (":", "：")
_LEANS = re.compile(r"[a-z]|(?:But|Or|This|That|These|It|They|Their)\b")  # On the paragraph before it.
_FENCE = re.compile(r"^[ \t]*(`{3,9}|~{3,9})[^\n`]*\n(.*?)(?:^[ \t]*\1[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"#{1,6} +(.*)|\*\*([^*.!?]{1,60})\*\*:?$")
_DRAWING = re.compile(r"[\s|:=*_`─-╿★-]*|.*────.*")
_LOCAL_LINK = re.compile(r"\[([^\[\]]{1,200})\]\( ?<?(?!\w+://)[^()\s]*[/.][^()]{1,400}\)")
_CODE_MARK, _LEFT_OUT_CODE = "``", "[code]"


class Block(NamedTuple):
    """A paragraph, list or table, as plain lines."""

    lead: tuple[str, ...]  # The headings and the words, ending in a colon, that introduce it.
    body: tuple[str, ...]

    @property
    def whole(self) -> str:
        return "\n".join((*self.lead, *self.body))

    @property
    def thin(self) -> str:
        """Every item, but only the opening of each, and of what is nested only what an item leads in to."""
        lines: list[str] = []
        for line in self.body:
            if not (lines and line.startswith(" ")):
                lines.append(_opening(line))
            elif lines[-1].endswith(_COLONS):
                lines[-1] += f" {_opening(line.strip(' -*'))}"
            else:
                lines[-1] = _marked(lines[-1], gap=True)
        return "\n".join((*self.lead, *lines))

    @property
    def is_code(self) -> bool:
        return self.body[-1] == _LEFT_OUT_CODE or self.body[-1].startswith(_CODE_MARK)

    @property
    def is_prose(self) -> bool:
        return not self.is_code and not any(BULLET.match(line) or line.startswith("|") for line in self.body)


def blocks(text: str) -> list[Block]:
    """The blocks of a text, without emphasis, drawings and long code."""
    found: list[Block] = []
    lead: list[str] = []
    for lines in _paragraphs(text[:_MOST_CHARS]):
        if not lead and found and _continues(found[-1], lines[0]):
            found[-1] = found[-1]._replace(body=(*found[-1].body, *lines))
        elif len(lines) == 1 and lines[0].endswith(_COLONS):
            lead += lines
        else:
            found.append(Block(tuple(lead), tuple(lines)))
            lead = []
    found += [Block((), tuple(lead))] if lead else []
    return [block for block in found if not _only_names_code(block)] or found


def _only_names_code(block: Block) -> bool:
    return block.body == (_LEFT_OUT_CODE,) and _size("".join(block.lead[-1:])) < _TITLE_BYTES


def abridge(parts: list[Block], limit: int) -> str:
    """About `limit` bytes: the conclusion, the opening of each block from the start, then more of each."""
    if _size(whole := "\n".join(part.whole for part in parts)) <= limit:
        return whole
    kept = _thinned(parts, limit)
    left = limit - sum(map(_size, kept.values()))
    for at, part in enumerate(parts):
        more = _size(part.whole) - _size(kept.get(at, ""))
        follows = at in kept or (at - 1 in kept and part.body[-1] != _LEFT_OUT_CODE)
        if follows and more <= left:
            kept[at], left = part.whole, left - more
    return "\n".join(_marked(kept[at], at + 1 not in kept and at + 1 < len(parts)) for at in sorted(kept))


def _thinned(parts: list[Block], limit: int) -> dict[int, str]:
    """The thin forms that fit. A list is cut only if little else would be left."""
    telling = [at for at, part in enumerate(parts) if not part.is_code] or [0]
    endings = [
        at
        for at in telling[1:][-2:]
        if parts[at].is_prose and not _LEANS.match(parts[at].whole) and set("?？").isdisjoint(parts[at].whole)
    ]
    kept = {at: parts[at].thin for at in endings[-1:] if _size(parts[at].thin) <= limit * 2 // 3}
    left = limit - sum(map(_size, kept.values()))
    for at in (at for at in telling if at not in kept):
        if _size(thin := parts[at].thin) > left:
            if at == telling[0] or left > limit // 2:
                least = len(parts[at].lead) + (1 if parts[at].is_prose else _FEWEST_ITEMS)
                kept[at] = _first_lines(thin, max(left, limit // 2), least)
            break
        kept[at], left = thin, left - _size(thin)
    return kept


def _first_lines(text: str, limit: int, least: int) -> str:
    lines = text.split("\n")
    fitting = sum(total <= limit for total in accumulate(map(_size, lines)))
    kept = lines[: max(fitting, least)]
    while len(kept) > least and kept[-1].endswith(_COLONS):
        kept.pop()
    kept = lines if len(kept) == len(lines) - 1 else kept  # To say that one is missing saves little.
    rest = len(lines) - len(kept)
    shown = shorten("\n".join(kept), 2 * limit)
    return f"{_marked(shown, gap=True)} and {rest} more {GAP}" if rest else shown


def _opening(line: str) -> str:
    if not line.startswith(("|", _CODE_MARK)):
        for _, end in sentence_bounds(line):
            if _size(line[:end]) >= _OPENING_BYTES:
                return _marked(line[:end], end < len(line))
    return line


def _marked(text: str, gap: bool) -> str:
    return f"{text} {GAP}" if gap and not text.endswith(GAP) else text


def _continues(block: Block, line: str) -> bool:
    """Whether a line after a blank one goes on with the list above."""
    in_list = any(BULLET.match(above) for above in block.body[:2])
    return in_list and (line.startswith(" ") or bool(BULLET.match(line)))


def _paragraphs(text: str) -> Iterator[list[str]]:
    lines: list[str] = []
    for raw in _FENCE.sub(_inline_code, text.replace("\r\n", "\n")).splitlines():
        heading = _HEADING.match(raw)
        if lines and (heading or not raw.strip()):
            yield lines
            lines = []
        if heading:
            yield [f"{(heading[1] or heading[2] or '').replace('**', '').rstrip(': ：')}:"]
        elif not _DRAWING.fullmatch(raw):
            lines.append(_LOCAL_LINK.sub(r"\1", raw).replace("**", "").rstrip())
    if lines:
        yield lines


def _inline_code(fenced: re.Match[str]) -> str:
    code = " ⏎ ".join(" ".join(line.split()) for line in fenced[2].splitlines() if line.strip())
    return f"{_CODE_MARK}{code}{_CODE_MARK}" if _size(code) <= _CODE_BYTES else _LEFT_OUT_CODE


def _size(text: str) -> int:
    return len(text.encode())
