"""Shortening what nobody typed: plans, documents, tickets and pasted logs."""

import posixpath
import re

from memd.core.conversation.entries import Entry, Tool
from memd.core.extract.files import PROSE
from memd.core.text.clipping import shorten

_MOST_CHARS = 60_000
_CODE_BYTES = 450
_MOST_FRAMES = 2
_NAMED_WITHIN = 600  # Further into a message, a file is a detail rather than the task.

_TICKET = re.compile(r"\b(?:issue|ticket|pr|mr|pull|comment|review)s?\b|#\d|评论|工单", re.IGNORECASE)
_FETCHES_A_TICKET = re.compile(r"\b(?:gh|glab) (?:(?:issue|pr|mr) view(?: \d+)?|api [\w/{}.-]+/comments)")
_TICKET_TEXT = re.compile(r'"(?:title|body)": ?"((?:[^"\\]|\\.)++)"')
_ESCAPE = re.compile(r"\\([^u])")
_ESCAPED = {"n": "\n", "r": "", "t": " "}
_FRONT_MATTER = re.compile(r"\A---\n\w+:.{0,1000}?\n---\n", re.DOTALL)
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|: ?|\| ?)", re.MULTILINE)
_NUMBERED_START = re.compile(r"^ *\d+(?:→|\t|: ?|\| ?).*\n *\d+(?:→|\t|:|\|)", re.MULTILINE)
_PURPOSE = re.compile(
    r"context|goal|summary|overview|problem|why|decision|assum|constraint|requirement|scope|done when|accept"
    r"|背景|目标|决定|要求",
    re.IGNORECASE,
)
_FRAME = re.compile(r"\s*(?:at \S+(?: \(.*\))?|\S+ @ \S+:\d+)\s*$")


def outline(text: str, limit: int) -> str:
    """About `limit` bytes of a Markdown document: why it was written, then the start of every section."""
    lines = _ranked_lines(text[:_MOST_CHARS])
    kept: dict[int, str] = {}
    for at in sorted(range(len(lines)), key=lambda at: lines[at][0]):
        if limit <= 0:
            break
        kept[at] = shorten(lines[at][1], max(limit, 120))
        limit -= len(kept[at].encode())
    gaps = {at - 1 for at in range(len(lines)) if at not in kept}
    return "\n".join(kept[at].removesuffix("…") + " …" if at in gaps else kept[at] for at in sorted(kept))


def pointed_to(request: str, call: Entry) -> str:
    """The name of the document or ticket that a call reads, if the request speaks of it."""
    request = request[:_NAMED_WITHIN]
    if len(call.paths) == 1 and call.paths[0].endswith(PROSE) and call.tool in (Tool.READ, Tool.SHELL):
        name = posixpath.basename(call.paths[0])
        return name if name in request else ""
    fetch = _FETCHES_A_TICKET.search(call.subject, 0, 400) if call.tool is Tool.SHELL else None
    return f"`{fetch[0]}`" if fetch and _TICKET.search(request) else ""


def content(output: str) -> str:
    """A document without a tool's line numbers and its own front matter, or the texts in a ticket's JSON."""
    output = output[:_MOST_CHARS].strip("\n")
    if output.startswith(("{", "[{", "[]")):
        texts = dict.fromkeys(_TICKET_TEXT.findall(output))
        return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), "\n".join(texts))
    if _NUMBERED_START.search(output, 0, 2_000):
        output = _LINE_NUMBER.sub("", output)
    return _FRONT_MATTER.sub("", output)


def condensed(log: str) -> str:
    """A log without its repeated lines and the depths of its stack traces."""
    kept: list[str] = []
    seen: set[str] = set()
    frames = 0
    for line in map(str.strip, log.splitlines()):
        frames = frames + 1 if _FRAME.match(line, 0, 400) else 0
        if line not in seen and frames <= _MOST_FRAMES:
            kept.append(line)
        elif line and kept and not kept[-1].endswith("…"):
            kept[-1] += " …"
        seen.add(line)
    return "\n".join(kept)


def _ranked_lines(text: str) -> list[tuple[float, str]]:
    """Each line with its rank, lowest first. A heading shares a line with what follows it."""
    ranked: list[tuple[float, str]] = []
    headings: list[str] = []
    depth, step = 0, 0.1
    for line in _lines(text):
        if line.startswith("#"):
            headings.append(line.lstrip("# ").rstrip(":"))
            continue
        if headings:
            depth, step = 0, 0.1 if not ranked or _PURPOSE.search(headings[-1]) else 1.0
        depth += 1
        ranked.append((depth * step, ": ".join([*headings, line])))
        headings = []
    return [*ranked, *((1.0, heading) for heading in headings)]


def _lines(text: str) -> list[str]:
    """Short code is a command or a shape to keep. Long code is a draft of what the files will hold."""
    lines: list[str] = []
    for at, block in enumerate(text.split("```")):
        if at % 2 == 0:
            lines += [line.strip() for line in block.replace("**", "").splitlines() if line.strip(" -|:")]
        elif 0 < len(code := " ".join(block.partition("\n")[2].split())) <= _CODE_BYTES:
            lines.append(f"`{code}`")
    return lines
