"""Writing a changed JSON document back as its owner laid it out.

What is unchanged keeps its bytes and its place. What is new goes last, indented like its neighbours.
"""

import json
import re
from typing import Any, NamedTuple

_SPACE = re.compile(r"[\s\ufeff]*")
_COLON = re.compile(r"\s*:\s*")
_INDENT = re.compile(r"\n([ \t]+)")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    """One member of an object or array, in pieces that join to its text."""

    before: str
    label: str  # The key and its colon. Empty in an array.
    text: str
    after: str
    name: Any  # The key, or in an array the value.


def laid_out_like(original: str, value: object) -> str:
    """The text of `value`, differing as little as it can from `original`, which is JSON or blank."""
    start = _past(_SPACE, original, 0)
    if start == len(original):
        return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    stop, found = _decode(original, start)[1], _INDENT.search(original)
    is_one_line = "\n" not in original[start:stop] and ":" in original
    indent = None if is_one_line else found[1] if found else "  "
    newline = "\r\n" if "\r\n" in original else "\n"
    return original[:start] + _rewritten(original[start:stop], value, indent, newline) + original[stop:]


def _rewritten(text: str, value: object, indent: str | None, margin: str) -> str:
    """`margin` is the line break and the indent of the line on which `text` begins."""
    old: Any = json.loads(text)
    if json.dumps(old, sort_keys=True) == json.dumps(value, sort_keys=True):
        return text
    if not (old and value and isinstance(value, dict | list) and text[0] == json.dumps(value)[0]):
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", margin)

    members = _members(text)
    first, last = members[0], members[-1]
    between = last.before if members[1:] or "\n" in last.before else " "
    indent, margin = (indent, between) if "\n" in between else (None, margin)
    if isinstance(value, dict):
        wanted = [(key, value[key]) for key in {**old, **value} if key in value]
    else:
        wanted = [(item, item) for item in value]
    pieces = []
    for name, new in wanted:
        label = f"{json.dumps(name, ensure_ascii=False)}: " if first.label else ""
        member = next((one for one in members if one.name == name), _Member(between, label, "null", "", name))
        before = between if member is first else member.before
        pieces.append((before, member.label + _rewritten(member.text, new, indent, margin)))
    body = pieces[0][1] + "".join(f",{before}{piece}" for before, piece in pieces[1:])
    return text[0] + first.before + body + last.after + text[-1]


def _members(text: str) -> list[_Member]:
    """Of an object or array that is not empty."""
    members, at = [], 1
    while at < len(text):
        start = middle = _past(_SPACE, text, at)
        name, stop = _decode(text, start)
        if text[0] == "{":
            middle = _past(_COLON, text, stop)
            stop = _decode(text, middle)[1]
        end = _past(_SPACE, text, stop)
        members.append(_Member(text[at:start], text[start:middle], text[middle:stop], text[stop:end], name))
        at = end + 1
    return members


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
