"""Documents and tickets that the person points to and the agent then reads. They are often the task."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from memd.core.conversation.entries import Entry, Tool

_MOST_CHARS = 60_000
_NAMED_WITHIN = 600  # Further into a message, a file is a detail rather than the task.
_PROSE = (".md", ".txt", ".rst")

_TICKET = re.compile(r"\b(?:issue|ticket|pr|mr|pull|comment|review)s?\b|#\d|评论|工单", re.IGNORECASE)
_FETCHES_A_TICKET = re.compile(r"\b(?:gh|glab) (?:(?:issue|pr|mr) view(?: \d+)?|api [\w/{}.-]+/comments)")
_MARKUP = re.compile(r"<!--.{0,400}?-->|</?(?:p|a|img|picture|source|details|sub)\b[^<>]{0,2000}>", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A---\n\w+:.{0,1000}?\n---\n", re.DOTALL)
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|: ?|\| ?)", re.MULTILINE)
_NUMBERED_START = re.compile(r"^ *\d+(?:→|\t|: ?|\| ?).*\n *\d+(?:→|\t|:|\|)", re.MULTILINE)


def pointed_to(request: str, call: Entry) -> str:
    """The name of the document or ticket that a call reads, if the request speaks of it."""
    request = request[:_NAMED_WITHIN]
    if len(call.paths) == 1 and call.paths[0].endswith(_PROSE) and call.tool in (Tool.READ, Tool.SHELL):
        name = posixpath.basename(call.paths[0])
        return name if name in request else ""
    fetch = _FETCHES_A_TICKET.search(call.subject, 0, 400) if call.tool is Tool.SHELL else None
    return f"`{fetch[0]}`" if fetch and _TICKET.search(request) else ""


def content(output: str) -> str:
    """A document without a tool's line numbers and its own front matter, or the texts in a ticket's JSON."""
    if output.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            output = "\n\n".join(dict.fromkeys(_ticket_texts(json.loads(output))))
    output = _MARKUP.sub("", output[:_MOST_CHARS]).strip("\n")
    if _NUMBERED_START.search(output, 0, 2_000):
        output = _LINE_NUMBER.sub("", output)
    return _FRONT_MATTER.sub("", output)


def _ticket_texts(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, str) and name in ("title", "body"):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _ticket_texts(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _ticket_texts(item)
