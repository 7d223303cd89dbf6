"""What a person typed, apart from what they pasted, and its sentences.

A paste is known by its fence, by the look of its lines, or by the words that announce it. One that has
no closing mark runs until a paragraph opens in the person's own voice.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Literal, NamedTuple

from memd.core import pastes

PassageKind = Literal["typed", "log", "code", "quote", "plan"]


class Passage(NamedTuple):
    kind: PassageKind
    text: str


class _Piece(NamedTuple):
    kind: PassageKind
    start: int
    end: int


_LOOK = 240  # The characters of a line that are examined, which keeps the work linear.
_MOST_COLONS = 8
_FENCED = re.compile(
    r"""(?P<inline>```[^\n`]{1,200}```)
      | (?P<ticks>`{3,9}|^~~~) .*? (?:(?P=ticks)|\Z)
      | \"\"\" .*? (?:\"\"\"|\Z)
      | ^<(?P<tag>(?:paste|log|output|quote|blockquote|review|file|document|error|details)[\w-]{0,20})
        (?:\ [^>\n]{0,200})?> .*? (?:</(?P=tag)>|\Z)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LINE = re.compile(r"[^\r\n]+")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_COLON = re.compile(r":(?=\s|$)|：")
_DIVIDER = re.compile(r"\s*(?:-{3,}|={3,})\s*$")
_NEXT_SECTION = re.compile(r"\s{0,8}(?:#|\*\*)")
BULLET = re.compile(r"\s*(?:[-*+•](?: \[[ x]\])?\s+|\(?\d{1,2}(?:[.)]\s+|[、）]))")


def passages(text: str) -> list[Passage]:
    """Split a message into exact substrings, in order, each typed or pasted."""
    found = []
    for kind, group in groupby(_pieces(text), key=lambda piece: piece.kind):
        run = list(group)
        found.append(Passage(kind, text[run[0].start : run[-1].end].strip()))
    return found


def _pieces(text: str) -> Iterator[_Piece]:
    reader, start = _Reader(text), 0
    for fenced in (found for found in _FENCED.finditer(text) if not found["inline"]):
        yield from reader.read(start, fenced.start())
        yield reader.fenced(*fenced.span())
        start = fenced.end()
    yield from reader.read(start, len(text))


class _Reader:
    """Labels the lines of one message, remembering which paste they are in."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._has_findings = len(pastes.FINDING.findall(text)) > 1
        self._inside: PassageKind | None = None
        self._awaited = False  # A paste was announced and has not begun.
        self._divided = False  # It began with a line of dashes, and so ends with one.

    def fenced(self, start: int, end: int) -> _Piece:
        kind = self._inside
        if self._awaited:
            self._inside, self._awaited = None, False
        if kind is None:
            lines = self._text[start:end].strip('`~"').splitlines()[:20]
            is_log = any(_look_of(line[:_LOOK]) == "log" for line in lines)
            kind = "log" if is_log else "code" if self._text[start] in "`~" else "quote"
        return _Piece(kind, start, end)

    def read(self, start: int, end: int) -> Iterator[_Piece]:
        for gap in _BLANK_LINE.finditer(self._text, start, end):
            yield from self._paragraph(start, gap.start())
            start = gap.end()
        yield from self._paragraph(start, end)

    def _paragraph(self, start: int, end: int) -> Iterator[_Piece]:
        lines = [line for line in _LINE.finditer(self._text, start, end) if not line[0].isspace()]
        looks = _looks([line[0][:_LOOK] for line in lines])
        if lines and not self._awaited and not self._divided:
            resumes = looks[0] is None and pastes.VOICE.opens(lines[0][0])
            if resumes or self._inside == "log":
                self._inside = None
        for line, look in zip(lines, looks, strict=True):
            if self._inside:
                yield self._continued(line, self._inside, look)
            else:
                yield from self._line(line, look)

    def _continued(self, line: re.Match[str], kind: PassageKind, look: PassageKind | None) -> _Piece:
        if _DIVIDER.match(line[0]):
            if self._divided and not _NEXT_SECTION.match(self._text, line.end()):
                self._inside, self._divided = None, False
            self._divided |= self._awaited
        elif self._awaited and line[0].startswith(">"):
            self._inside = None  # Each of its lines is marked, so its end is plain.
        elif self._awaited and look and kind == "log":
            self._inside, kind = None, look
        self._awaited = False
        return _Piece(kind, *line.span())

    def _line(self, line: re.Match[str], look: PassageKind | None) -> Iterator[_Piece]:
        head = line[0][:_LOOK]
        if pastes.PLAN.opens(head.lower()):
            self._inside = "plan"
        elif pastes.REVIEW.opens(head.lower()) or (self._has_findings and pastes.FINDING.match(head)):
            self._inside = "quote"
        if self._inside:
            yield _Piece(self._inside, *line.span())
        elif look:
            lead = _lead_in(head) if look == "log" else 0
            if lead:
                yield _Piece("typed", line.start(), line.start() + lead)
            yield _Piece(look, line.start() + lead, line.end())
        else:
            yield from self._announcing(line)

    def _announcing(self, line: re.Match[str]) -> Iterator[_Piece]:
        for colon in islice(_COLON.finditer(line[0]), _MOST_COLONS):
            if kind := _announced(line[0][max(0, colon.start() - 100) : colon.start()].lower()):
                rest = line[0][colon.end() :].strip()
                if rest.startswith(('"', "“", "「", "`")):
                    break  # A quotation inside a sentence.
                yield _Piece("typed", line.start(), line.start() + colon.end())
                if rest:
                    yield _Piece(kind, line.start() + colon.end(), line.end())
                else:
                    self._inside, self._awaited = kind, True
                return
        yield _Piece("typed", *line.span())


def _announced(words: str) -> PassageKind | None:
    if pastes.OWN_WORDS.found_in(words[-40:]):
        return None
    if pastes.ANNOUNCES_PLAN.found_in(words):
        return "plan"
    if pastes.ANNOUNCES_LOG.found_in(words):
        return "log"
    return "quote" if pastes.ANNOUNCES_QUOTE.found_in(words) else None


def _look_of(line: str) -> PassageKind | None:
    if pastes.LOG.opens(line.lstrip()) or pastes.STAMP.found_in(line):
        return "log"
    if line.lstrip().startswith(">") or line.endswith(" " * 8):  # A terminal pads what is copied from it.
        return "quote"
    return "code" if pastes.CODE.opens(line.lstrip()) else None


def _looks(lines: list[str]) -> list[PassageKind | None]:
    """What each line of a paragraph looks like. Prose between two lines of a paste is part of it."""
    looks = [_look_of(line) for line in lines]
    last = max((at for at, look in enumerate(looks) if look), default=-1)
    above: PassageKind | None = None
    for at, line in enumerate(lines):
        indented = line.startswith(("  ", "\t"))
        if above in ("log", "code") and (at <= last or indented):
            looks[at] = above
        elif not looks[at] and line.startswith("# ") and at < last:
            looks[at] = looks[last]  # A comment, not a heading.
        elif not looks[at] and indented and not BULLET.match(line) and (at == 0 or above):
            looks[at] = looks[last] or "quote"  # Copied from a terminal.
        above = looks[at]
    return looks


def _lead_in(line: str) -> int:
    """The length of the words that were typed before a log on the same line."""
    stamp = None if pastes.LOG.opens(line.lstrip()) else pastes.STAMP.found_in(line)
    lead = line[: stamp.start()].rpartition(": ")[0] if stamp else ""
    return len(lead) + 1 if re.match(r"(?:[A-Za-z',]+ ){2}", lead) else 0


_SENTENCE_END = re.compile(
    r"""(?P<within> `[^`\n]{1,200}` | (?<!\w)"[^"\n]{1,400}(?<![.!?])" | “[^“”\n]{1,400}(?<![.!?。])”
                  | \b(?:e\.g|i\.e|vs|cf|approx|incl)\. | ^[ \t]{0,8}\d{1,2}\.(?=\ ) | \ \.(?=\ ) )
      | (?<!\w)"[^"\n]{1,400}" | “[^“”\n]{1,400}”
      | [.!?][)*_']{0,3}(?=\s) | [。！？]+[）」]? | \n""",
    re.VERBOSE | re.MULTILINE,
)
_WRAPPED = re.compile(r"(?<=[^\n]{59}[\w,])\r?\n[ \t]{0,8}(?=[a-z][^\n]{0,120}(?:\n[^\n]{0,120})?[.!?])")


def sentences(text: str) -> list[str]:
    """Split text into sentences, as exact substrings. Only white space falls between them."""
    return [text[start:end] for start, end in sentence_bounds(text)]


def sentence_bounds(text: str) -> Iterator[tuple[int, int]]:
    wrapped = {found.start() + found[0].index("\n") for found in _WRAPPED.finditer(text)}
    ends = (end for end in _SENTENCE_END.finditer(text) if not end["within"] and end.start() not in wrapped)
    start = 0
    for end in (*(found.end() for found in ends), len(text)):
        part = text[start:end]
        if part.strip():
            yield end - len(part.lstrip()), start + len(part.rstrip())
        start = end
