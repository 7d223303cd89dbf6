"""Transcript text as HTML: all of it escaped, its references linked, and the matches of a search marked."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from markupsafe import Markup

from memd.core.text.query import Query, terms

_REFERENCE = re.compile(r"(?<![\w\])])\[(([se])[1-9]\d{0,8}(?:-\2[1-9]\d{0,8})?)(?=[\] ])")
_NEARBY_MARKS = 16
_NEARBY_CHARS = 150


def address(session: str, ref: str = "") -> str:
    """Of a session's overview, or of one of its references."""
    return f"/sessions/{quote(session, safe='')}" + (f"/refs/{quote(ref, safe='')}" if ref else "")


def marked_up(text: str, session: str = "", query: str = "", anchor: bool = False) -> Markup:
    """References are linked if there is a `session`. With `anchor`, the best match has the id "match"."""
    matches = _matches(Query(query), text)
    best = _best(matches) if anchor else None

    def parts() -> Iterator[Markup]:
        done = 0
        for match in matches:
            yield _linked(text[done : match.start()], session)
            tag = Markup('<mark id="match">{}</mark>') if match is best else Markup("<mark>{}</mark>")
            yield tag.format(match[0])
            done = match.end()
        yield _linked(text[done:], session)

    return Markup().join(parts())


def with_code(message: str) -> Markup:
    """One of memd's own messages, with what stands between backticks set as code."""
    parts = enumerate(message.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in parts)


def _linked(text: str, session: str) -> Markup:
    parts, done = [], 0
    for found in _REFERENCE.finditer(text) if session else ():
        link = Markup('<a href="{}">{}</a>').format(address(session, found[1]), found[1])
        parts += [text[done : found.start(1)], link]
        done = found.end(1)
    return Markup().join([*parts, text[done:]])


def _matches(query: Query, text: str) -> list[re.Match[str]]:
    """The query as it was typed; failing that, in any case; failing that, its words."""
    phrase = r"\s+".join(map(re.escape, query.text.split()))
    words = {part for word in query.words for part in (terms(word) if word.isascii() else [word])}
    words |= {typed for typed in query.text.split() if not typed.isascii()}
    parts = sorted(words, key=len, reverse=True)
    for pattern, flags in (phrase, 0), (phrase, re.I), ("|".join(map(re.escape, parts)), re.I):
        if pattern and (found := list(re.finditer(pattern, text, flags))):
            return found
    return []


def _best(matches: list[re.Match[str]]) -> re.Match[str] | None:
    """The first of those that most of the query's words follow closely."""

    def nearby(at: int) -> int:
        limit = matches[at].start() + _NEARBY_CHARS
        words = {one[0].lower() for one in matches[at : at + _NEARBY_MARKS] if one.start() < limit}
        return sum(map(len, words))

    return matches[max(range(len(matches)), key=nearby)] if matches else None
