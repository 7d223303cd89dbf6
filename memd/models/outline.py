"""A model's Markdown as an outline: its headings, and the points under each."""

import re
from collections.abc import Collection

from memd.core.text.sentences import BULLET

_HEADING = re.compile(r" {0,3}#{1,6}\s+(.*?)[\s#]*")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_WRAPPED = re.compile(r"\A```(?:markdown|md)?\s*\n(.*)\n```\Z", re.DOTALL)
_DECORATION = " \t*_:：`"
_RULE = re.compile(r"\s*([-*_=])\1{2,}\s*")


def outline(text: str, expected: Collection[str]) -> dict[str, list[str]]:
    """The points under each heading, and under "" those before the first.

    A point is a bullet or a paragraph, with whatever is indented or fenced beneath it. A heading that is
    `expected` is known in any case, numbered, or in bold type alone, and is given as it is spelt there.
    """
    names = {name.casefold(): name for name in expected}
    sections: dict[str, list[str]] = {"": []}
    points, fenced, parted, margin = sections[""], False, True, 0
    for line in _WRAPPED.sub(r"\1", text.strip()).splitlines():
        indent, bullet = len(line) - len(line.lstrip()), BULLET.match(line)
        if _FENCE.match(line):
            fenced = not fenced
        elif not line.strip() or _RULE.fullmatch(line):
            parted = True
        elif not fenced and (title := _title(line, names)):
            points = sections.setdefault(title, [])
        elif points and (fenced or indent > margin + 1 or not (bullet or parted)):
            points[-1] += f"\n{line.strip()}"
        else:
            points.append(line[bullet.end() if bullet else 0 :].strip())
            parted, margin = False, indent
    return sections


def _title(line: str, names: dict[str, str]) -> str:
    heading = _HEADING.fullmatch(line)
    title = (heading[1] if heading else line).strip(_DECORATION)
    if heading:
        return names.get(title.lstrip("0123456789.) ").casefold(), title)
    return names.get(title.casefold(), "") if line.startswith(("**", "__")) else ""
