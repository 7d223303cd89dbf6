"""The person's messages as a summary shows them: as typed, with what they answered, and pastes shrunk."""

import re
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind
from memd.core.extract.pastes import Passage, PassageKind, passages
from memd.core.memory.facts import Line, key_of
from memd.core.text.abridging import abridge, blocks
from memd.core.text.clipping import both_ends, short_paths, shorten
from memd.core.text.escaping import indented, one_line
from memd.core.text.sentences import sentences

REPLY_WITHIN = 2  # Entries. Thinking may come between a message and the agent's reply to it.

_SHORT_MESSAGE = 2_000  # Characters. Up to here a message is kept as it is, pastes and all.
_REPLY_BYTES = 100  # Only a message this short leans on the question before it.
_CITED_BYTES = 500
_ASSENT = re.compile(r"(?:yes|yeah|yep|no|ok|okay|sure|go ahead|do it|proceed|approved)\b|好的?|可以", re.I)
_QUESTION = re.compile(r"\?(?:\s|$)|？")
_OPTION = re.compile(r"(?<![\w.#/-])(?:\d{1,2}|[B-Db-d]|A(?! [a-z])|^a$)(?![\w/%-]|\.\d)")
# What stands before or after a number when it names an option. "I had 2 sessions" only counts.
_CHOOSES = re.compile(
    r"(?:^|#|\b(?:option|approach|number|do|with|take|pick|fix|and|or|is|would)|[^\w\s]|[^ -~]) ?$", re.I
)
_CHOSEN = re.compile(r" ?(?:$|[^\w\s]|[^ -~]|(?:and|or|is|sounds|please)\b)")
_FAULT = re.compile(r"error|fail|fatal|panic|exception", re.IGNORECASE)
_LABEL = re.compile(r"Person \(after the agent's “.*?(?:”\): |$)")


class _Limits(NamedTuple):
    """The most bytes of a message, and of each sort of paste in it."""

    whole: int
    prose: int
    output: int


_BRIEF, _USUAL, _FULL = _Limits(260, 160, 0), _Limits(4_000, 1_200, 0), _Limits(24_000, 12_000, 1_500)


class Quote(NamedTuple):
    """A message of the person's, a document that came with it, or a plan that they approved."""

    at: int
    span: int
    lengths: tuple[Line, Line, Line]  # Brief, usual and full; often one and the same.
    typed: bool  # None of it was pasted, or written by the agent.


def quote(entry: Entry, at: int, span: int, reply: str = "", refused: str = "") -> Quote:
    """`reply` is the agent's message that this one follows; `refused`, the call that a refusal stopped."""
    text, blank = entry.text.strip(), Line(at, "", said_key(entry))
    if entry.kind in (Kind.PLAN, Kind.DOCUMENT):
        label = (
            "Plan, written by the agent and approved" if entry.kind is Kind.PLAN else f"Attached [e{at + 1}]"
        )
        prose = blocks(text)
        texts = [abridge(prose, limits.prose) for limits in (_BRIEF, _USUAL, _FULL)]
        return Quote(at, span, _lengths(label, texts, blank), typed=False)
    cited = _answered(reply, text) if entry.kind is Kind.TEXT and reply else ""
    parts = passages(text)
    brief, usual, full = (_spoken(parts, limits, at) for limits in (_BRIEF, _USUAL, _FULL))
    if len(text) <= _SHORT_MESSAGE:
        brief, usual, full = min(text, brief, key=len), text, text
    blank = blank._replace(cites=key_of("finding", reply) if cited else "")
    lengths = _lengths(_label(entry, cited, refused), [brief, usual, full], blank)
    return Quote(at, span, lengths, all(part.kind is PassageKind.TYPED for part in parts))


def said_key(entry: Entry) -> str:
    return key_of("said", entry.subject + entry.text.strip())


def uncited(line: Line) -> Line:
    """A reply without the agent's words that came before it."""
    return line._replace(text=_LABEL.sub("Person: ", line.text, count=1))


def _lengths(label: str, texts: list[str], blank: Line) -> tuple[Line, Line, Line]:
    lines = {text: blank._replace(text=indented(f"{label}: {text}")) for text in set(texts)}
    brief, usual, full = (lines[text] for text in texts)
    return brief, usual, full


def _label(entry: Entry, cited: str, refused: str) -> str:
    if entry.kind is Kind.ANSWER:
        return f"Person (asked “{_enclosed(entry.subject, _CITED_BYTES)}”)"
    if entry.kind is Kind.REFUSAL:
        return f"Person (refusing “{_enclosed(short_paths(refused[:400] or entry.name), 100)}”)"
    return f"Person (after the agent's “{_enclosed(cited, _CITED_BYTES)}”)" if cited else "Person"


def _enclosed(text: str, limit: int) -> str:
    """The agent's words on the person's line must not be able to close their quotation marks."""
    return one_line(text, limit).replace("”", '"').replace("“", '"')


def _answered(message: str, reply: str) -> str:
    """What a reply needs of the agent's message: the options that it names, or else the closing question."""
    if not (parts := blocks(message)):
        return ""
    lines = [line for part in parts for line in part.thin.split("\n")]
    labels = [
        found[0]
        for found in _OPTION.finditer(reply[:80])
        if _CHOOSES.search(reply[: found.start()]) or _CHOSEN.match(reply, found.end())
    ]
    named = [item for label in labels[:3] if (item := _item(lines, label))]
    if named:
        return " … ".join(item for item in dict.fromkeys(named) if item not in reply)
    ending = "\n".join(part.whole for part in parts[-2:])
    assents = _ASSENT.match(reply)
    if _QUESTION.search(ending) and (
        assents or (len(reply.encode()) <= _REPLY_BYTES and not _QUESTION.search(reply))
    ):
        return _from_the_question(parts[-1].whole if _QUESTION.search(parts[-1].whole) else ending)
    return parts[-1].thin if _ASSENT.fullmatch(reply.rstrip(".!。")) else ""


def _item(lines: list[str], label: str) -> str:
    """The last item that is numbered or lettered `label`, with its text if it is only a heading."""
    opening = re.compile(rf"\W*(?:option |approach )?{label}(?:[.):]| [—–|(-])", re.IGNORECASE)
    for at in reversed(range(len(lines))):
        if opening.match(lines[at]):
            return shorten(" ".join(lines[at : at + 1 + lines[at].endswith(":")]), _CITED_BYTES // 2)
    return ""


def _from_the_question(ending: str) -> str:
    """As many of the last sentences as fit, since the question comes after its reasons."""
    said = sentences(ending)
    while len(said) > 1 and len(" ".join(said).encode()) > _CITED_BYTES and not said[0].endswith(("?", "？")):
        del said[0]
    return " ".join(said)


def _spoken(parts: list[Passage], limits: _Limits, at: int) -> str:
    shown = [part.text if part.kind is PassageKind.TYPED else _shrunk(part, limits, at) for part in parts]
    return both_ends("\n".join(shown), limits.whole)


def _shrunk(paste: Passage, limits: _Limits, at: int) -> str:
    """A paste that is too long becomes its telling part, and the reference that gives it back."""
    if len(paste.text.encode()) <= max(
        limits.output if paste.kind is PassageKind.OUTPUT else limits.prose, 200
    ):
        return paste.text
    lines = list(dict.fromkeys(filter(None, (line.strip(" `~\t") for line in paste.text.splitlines())))) or [
        ""
    ]
    if paste.kind is not PassageKind.OUTPUT:
        kept = abridge(blocks(paste.text), limits.prose)
    elif limits.output:
        kept = both_ends("\n".join(lines), limits.output)
    else:
        kept = shorten(next(filter(_FAULT.search, lines), max(lines[:2], key=len)), 160)
    return f"[{paste.kind}, shortened from e{at + 1}: {kept}]"
