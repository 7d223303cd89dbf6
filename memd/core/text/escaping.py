"""Making transcript text safe to stand in a summary.

A summary's structure is in the start of its lines. Transcript text therefore either shares a line
with a label or is indented beneath one, and loses the power to spell a heading or a wrapper tag.
"""

import re

from memd.core.text.clipping import shorten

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
    r"|notes from the|all user messages|(?:since the )?hand-over\b|from the operator|an earlier record"
)
_HEADING = re.compile(rf"#[#\s]*+({_HEADINGS})?", re.IGNORECASE)
_LABELLED = re.compile(r"^(?=\s{0,9}(?:Person\b|Agent[: ]|\[s\d))")
_CONTROL = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1b\x7f\u200b\u2060\ufeff]")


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
