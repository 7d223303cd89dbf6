"""Lines of a summary, and how transcript text is made safe to stand in one.

A summary's structure is in the start of its lines. Transcript text therefore either shares a line
with a label or is indented beneath one, and loses the power to spell a heading or a wrapper tag.
"""

import re
from typing import NamedTuple
from zlib import crc32

_WRAPPERS = (
    r"(?:user|human|assistant|developer|instructions|thinking|transcript|analysis|conversation)\b(?!-)"
    r"|summary|system|memd|antml|function_(?:call|result)|tool_(?:use|call|result)|environment_context"
    r"|(?:user|developer)[-_](?:instructions|prompt|query|message)|(?:task|subagent)[-_]notification"
    r"|command-(?:name|message|args)|local-command"
)
_TAG = re.compile(rf"<(?=\||\s{{0,9}}/?\s{{0,9}}(?:{_WRAPPERS})|/[a-z]{{1,30}}[-_:])", re.IGNORECASE)
_TYPE_ARGUMENT = re.compile(r"(?<=\w)<[A-Z][a-z]")
_HEADINGS = (
    r"session record|standing rules|where the work|the story so far|reference\b"
    r"|notes from the|all user messages"
)
_HEADING = re.compile(rf"#[#\s]*+({_HEADINGS})?", re.IGNORECASE)
_LABELLED = re.compile(r"^(?=\s{0,9}(?:Person\b|Agent[: ]|\[s\d))")
_CONTROL = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1b\x7f\u200b\u2060\ufeff]")
_LONG_PATH = re.compile(r"(?<![\w:/.~-])/(?:[\w.@-]{1,80}/){3,20}(?=[\w.@-]{1,80}/[\w.@-])")


class Line(NamedTuple):
    at: float  # Its place within its part; in the story, the index of its entry.
    text: str
    key: str = ""  # The fact that it shows, by which a hand edit names it.
    cites: str = ""  # Another fact, which its label quotes.


def key_of(kind: str, text: str) -> str:
    return f"{kind}:{crc32(text.encode()):08x}{len(text):x}"


def inert(text: str) -> str:
    text = _CONTROL.sub("", text)
    if "#" in text:
        text = _HEADING.sub(lambda marks: marks[1] or marks[0], text)
    return _TAG.sub(_defused, text) if "<" in text else text


def _defused(bracket: re.Match[str]) -> str:
    """`Promise<User>` is code, not a wrapper."""
    return "<" if _TYPE_ARGUMENT.match(bracket.string, bracket.start()) else "‹"


def one_line(text: str, limit: int) -> str:
    """The start of `text`, safe and on one line."""
    return inert(shorten(" ".join(text[: 4 * limit].split()), limit))


def indented(text: str) -> str:
    """All of `text`, safe and with its line breaks. No later line can pass for a labelled one."""
    first, *rest = [line.rstrip() for line in inert(text).splitlines() if line.strip()] or [""]
    return "\n    ".join([first, *(_LABELLED.sub("> ", line) for line in rest)])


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
