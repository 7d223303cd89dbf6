"""Telling what a person typed from what they pasted.

A paste is known by its fence, by the look of its lines, or by the words that announce it. One that has
no closing mark runs until a paragraph opens in the person's own voice.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Literal, NamedTuple

from memd.core.text.phrases import Phrases
from memd.core.text.sentences import BULLET

# The openings of lines, after their indent.
LOG = Phrases(r"""
    [$❯➜⏺⎿✔✓✗✘×⚠│┃╭╰├└^] | PS \w: | [\w.-]+@[\w.-]+[: ]\S*[$#%] | >>>\s | -->\s | \d+ +\| | \x1b\[
    [-=_*]{3,} +\S+ | \[[\w:./ -]{1,40}\] (?!(?i:always|never|do|don't)\b) | [EF] {3} | ok {2}
    TRACE | DEBUG | INFO | NOTICE | WARN | WARNING | ERROR | FATAL | CRITICAL:? \w+\.\w+
    PASS(ED)? | FAIL(ED)?
    ([Ee]rror|[Ww]arning|fatal|panic|hint|help|remote|usage|= note|= help)(\[\w+\]| TS\d+)?:
    (npm|yarn|pnpm) (ERR|WARN|warn|error|notice) | Traceback \( | Caused by: | File " | exit status
    at \S+( \(.*)?:\d+ | [\w./\\@-]+\.\w{1,5}(:\d+:|\(\d+,\d+\)|:\d+$) | \d+:\d+ +(error|warning)
    [\w.]*(Error|Exception|Warning): | (错误|警告)[：:]
""")
CODE = Phrases(r"""
    // | /\* | \*/ | #! | #include | <!-- | </?\w+( \w+=.*|/?>\s*(<.*)?)$ | [{}\])]+[,;]?\s*$
    diff --git | @@\s | \+\+\+\s | [+-](\t| {4}|#|//) | [+-] ?\d+ +[-+#] | "[\w$@./ -]+": ?["\d{\[]
    @\w+([.\(].*)?$ | (async )?(def|func|fn|function|class) (\w+ ?[\(:{<]|\() | (const|let|var) \w+ ?[=:]
    import ([\w.]+$|[{*\("]|\w+ from) | from [\w.]+ import | [\w.\[\]]+ :?= \S+$
    (if|for|while|with|else|elif|try|except)\b.*[)\]]:$ | (return|raise|throw) (new )?[\w.]+[\(;]
    .*(\{|\);|=>)\s*$
""")

# These are sought anywhere in a line, because people paste straight after a colon.
STAMP = Phrases(r"""
    \b\d\d:\d\d:\d\d\b | \dT\d\d:\d\d | level=\w+ | \{"\w+": | (?<=: )(❯|error:|fatal:|ERROR) | \s│\s
""")

# The rest see lower case. First, the opening line of a review or a plan, which has no closing one.
REVIEW = Phrases(
    r"""[\W\d_]{0,12}<review>""",
    {
        "review": r"""
            <grade>( severity| priority\W*$|\W{1,4}\S+\.\w+:\d) | severity\W*: | p[0-3]\]
            (nit|nitpick|suggestion \(\w+\))\W{0,3}: | potential issue | refactor suggestion
            actionable comments | prompt for ai agents | review (summary|comments?|findings)\W*$
            (code|pr|pull request|security) (review|overview)\W*($|:)
            (?<=# ).{0,40}\b(code review|findings|audit) | [\w-]+\[bot\]
            [\w-]+( bot)? (commented|reviewed|requested changes|left a comment)( on .*|.* ago)?\W*$
            (coderabbit\w*|copilot|bugbot|reviewer|assistant|chatgpt)\W{0,3}:
            (代码)?(审查|评审)(意见|结果|报告)""",
        "grade": "critical | high | medium | low | major | minor",
    },
)
PLAN = Phrases(r"""
    #{1,3} (.{0,60}\bplan|.{0,30}(计划|方案)) | #{2,3} (implementation steps|files to (modify|change))
    \**((approved|implementation) )?plan\**: | <proposed_plan>
""")

# A list item that cites a line of a file. Several of them make a review, whatever their heading.
FINDING = re.compile(r"^[ \t]{0,8}(?:[-*]|\d{1,2}\.) (?=.{100}).{0,200}?\w\.\w{1,4}:\d", re.MULTILINE)

# What people type before they paste, up to the colon.
ANNOUNCES_PLAN = Phrases(r"""
    (?<!update )(?<!revise )(?<!change )(following|this|approved|the|your|\w+'s) (\w+ )?plan\b[^.!?]{0,60}$
    (计划|方案)(如下|执行|实现)?$
""")
ANNOUNCES_QUOTE = Phrases(r"""
    (?<!\bi )(?<!\bwe )(says?|said|wrote|writes|suggests|suggested|replied|commented|posted|reads)( this)?$
    (?<!\bi )reported [^.!?]{0,50}$
    (feedback|review|comments?|findings?|message|e-?mail|reply|excerpt|notes?|this|text|snippet)
    + (from|by) (?!me\b|now\b)[^.!?]{1,50}$
    (this|these|that|the|following|some|got|\w+'s|pr|bot|code|reviewer) (\w+ )?
    +(feedback|review|comments?|findings|report|ticket|article)( (i|we|on|it|that) [^.!?]{1,40})?$
    (pasted|pasting|copied|quoting|forwarding|translate|proofread|summari[sz]e)\b[^.!?]{0,50}$
    from (the|their|its) (\w+ )?(docs|documentation|readme|wiki|guide|manual|issue)$
    ((?<!我)说|写道|写着|写的是?|评论|评审|审查意见|反馈|意见|原文|回复|翻译.{0,8})(如下|是)?$
""")
ANNOUNCES_LOG = Phrases(r"""
    (logs?|output|errors?|warning|trace|traceback|console|stderr|prints|printed|(get|got|getting) this)
    +( (is|was|says|shows|message|below|(i|from|of) [^.!?]{1,40}))?$
    (日志|报错|输出|错误信息)(如下|是)?$
""")
# What follows these is the person's own, whatever else they say: "My feedback:", "For errors:".
OWN_WORDS = Phrases(r"""
    my | our | rules? | always | never | from now on | (for|about|on|regarding) \w+$
    我的 | 规则 | 规矩 | 以后
""")

# How a paragraph opens when the person takes over again from what they pasted.
VOICE = Phrases(r"""
    [a-z]+[ ,'] | Anyway | OK | Ok | Okay | So | And | But | Oh | BTW | Btw | By the way | Separately
    Unrelated | From now on | Going forward | For the rest | One more | (Can|Could|Do|Would) (you|we)
    What | Why | Thoughts | Is (this|that|it) | My | I('m|'d)? (don't|disagree|agree|want|prefer|rather)
    (Please )?([Ff]ix|[Aa]ddress|[Hh]andle|[Ii]gnore|[Ll]ook into) (th(is|at|ese|ose|em)|it|all|both|what)
    Go ahead | Whatever you | While you
    你 | 我 | 帮我 | 请[你帮修处看] | 另外 | 以后 | 顺便 | 对了
""")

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
        self._has_findings = len(FINDING.findall(text)) > 1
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
            resumes = looks[0] is None and VOICE.opens(lines[0][0])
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
        if PLAN.opens(head.lower()):
            self._inside = "plan"
        elif REVIEW.opens(head.lower()) or (self._has_findings and FINDING.match(head)):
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
    if OWN_WORDS.found_in(words[-40:]):
        return None
    if ANNOUNCES_PLAN.found_in(words):
        return "plan"
    if ANNOUNCES_LOG.found_in(words):
        return "log"
    return "quote" if ANNOUNCES_QUOTE.found_in(words) else None


def _look_of(line: str) -> PassageKind | None:
    if LOG.opens(line.lstrip()) or STAMP.found_in(line):
        return "log"
    if line.lstrip().startswith(">") or line.endswith(" " * 8):  # A terminal pads what is copied from it.
        return "quote"
    return "code" if CODE.opens(line.lstrip()) else None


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
    stamp = None if LOG.opens(line.lstrip()) else STAMP.found_in(line)
    lead = line[: stamp.start()].rpartition(": ")[0] if stamp else ""
    return len(lead) + 1 if re.match(r"(?:[A-Za-z',]+ ){2}", lead) else 0
