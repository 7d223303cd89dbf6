"""The person's messages as a summary shows them: as typed, with pastes labelled as pastes."""

import re
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind
from memd.core.extract.documents import condensed, outline
from memd.core.extract.pastes import Passage, passages
from memd.core.extract.prose import weigh
from memd.core.extract.rules import Lead, find_leads
from memd.core.memory.facts import Line, key_of
from memd.core.text.clipping import both_ends, short_paths, shorten
from memd.core.text.escaping import indented, one_line

_PASTES = {"log": "pasted log", "code": "pasted code", "quote": "quoted text", "plan": "pasted plan"}
_PLAN_BYTES = (480, 1_800, 7_000)
_NOD_BYTES = 90
_ASSENT = re.compile(
    r"^\W{0,3}(?:y(?:es|eah|ep|up|a)?|ok(?:ay)?|sure|no(?:pe)?|sounds|lgtm|agreed?|both|all|option|[a-d1-9])\b"
    r"|\b(?:go ahead|go for it|proceed|continue|keep going|carry on|please do"
    r"|(?:do|fix|implement|apply|try) (?:it|that|this|them|those|both|all|the plan|#?\d))\b"
    r"|^(?:好|可以|行|是|对|嗯|同意|第)|方案|继续|就这[么样]",
    re.IGNORECASE,
)
# A longer message can open with an answer too.
_CHOICE = re.compile(
    r"^(?:yes|yeah|yep)\b|\b(?:option|go with|do) #?(?:\d{1,2}|(?-i:[A-D]))\b", re.IGNORECASE
)
_OFFER = re.compile(r"recommend|suggest|if you|I can|I'd|let me know|建议|如果|要不要", re.IGNORECASE)
_NUMBER = re.compile(r"\b(?:\d{1,2}|[A-D])\b")
_LABEL = re.compile(r"Person \(replying to the agent's “.*?”\): ")
_WORTH_CUTTING = 50  # Characters. To save fewer, a sentence is not parted from its neighbours.


class _Limits(NamedTuple):
    whole: int
    prose: int  # A quoted review or a plan, which is often the task itself.
    output: int


_BRIEF, _USUAL, _FULL = _Limits(260, 100, 60), _Limits(4_000, 900, 400), _Limits(24_000, 7_000, 2_200)


class Quote(NamedTuple):
    at: int
    span: int
    lengths: tuple[Line, Line, Line]  # Brief, usual and full; often one and the same.
    words: str
    typed: bool  # None of it was pasted, or written by the agent.
    asks: bool  # It sets the work, unlike an answer, a refusal or a "go on" in mid-turn.
    binds: float = 0.0  # How likely it is to hold a rule in unusual wording.
    lead: Line | None = None  # The sentences that may be that rule. Its brief length has them too.


def quote(entry: Entry, at: int, span: int, reply: str = "", refused: str = "") -> Quote:
    """`reply` is the agent's message that this one follows; `refused`, the call that a refusal stopped."""
    text, key = entry.text.strip(), said_key(entry)
    if entry.kind is Kind.PLAN:
        plans = (f"Plan, written by the agent and approved: {outline(text, n)}" for n in _PLAN_BYTES)
        return Quote(at, span, _lengths(list(plans), Line(at, "", key)), text, typed=False, asks=True)
    nods = entry.kind is Kind.TEXT and len(text.encode()) < _NOD_BYTES and bool(_ASSENT.search(text))
    choice = _CHOICE.search(text, 0, _NOD_BYTES) if entry.kind is Kind.TEXT else None
    assent = text if nods else choice[0] if choice else ""
    proposal = _proposal(reply, assent) if assent and reply else ""
    label, parts = _label(entry, proposal, refused), passages(text)
    brief, usual, full = (_spoken(parts, limits) for limits in (_BRIEF, _USUAL, _FULL))
    leads = find_leads(text)
    brief = " […] ".join([brief, *(lead.text for lead in leads if lead.text not in brief)])
    blank = Line(at, "", key, cites=key_of("finding", reply) if proposal else "")
    lengths = _lengths([f"{label}: {words}" for words in (min(brief, usual, key=len), usual, full)], blank)
    asks = entry.kind is Kind.TEXT and (bool(reply) or not nods)
    typed = all(part.kind == "typed" for part in parts)
    binds = max((lead.weight for lead in leads), default=0.0)
    return Quote(at, span, lengths, text, typed, asks, binds, _lead_line(label, leads, lengths[0]))


def said_key(entry: Entry) -> str:
    return key_of("said", entry.subject + entry.text.strip())


def uncited(line: Line) -> Line:
    """A reply without the agent's words that it replied to."""
    return line._replace(text=_LABEL.sub("Person: ", line.text, count=1))


def _lengths(texts: list[str], blank: Line) -> tuple[Line, Line, Line]:
    lines = {text: blank._replace(text=indented(text)) for text in set(texts)}
    brief, usual, full = (lines[text] for text in texts)
    return brief, usual, full


def _label(entry: Entry, proposal: str, refused: str) -> str:
    if entry.kind is Kind.ANSWER:
        return f"Person (asked “{_cited(entry.subject, 240)}”)"
    if entry.kind is Kind.REFUSAL:
        return f"Person (refusing “{_cited(short_paths(refused[:400] or entry.name), 100)}”)"
    return f"Person (replying to the agent's “{_cited(proposal, 400)}”)" if proposal else "Person"


def _cited(text: str, limit: int) -> str:
    """The agent's words on the person's line must not be able to close their quotation marks."""
    return one_line(text, limit).replace("”", '"').replace("“", '"')


def _proposal(message: str, reply: str) -> str:
    """What a bare "yes" or "do 2" agreed to: the items it names and the agent's closing question."""
    said = [sentence.text for sentence in weigh(message, "closing")]
    questions = [at for at, text in enumerate(said) if text.endswith(("?", "？"))]
    asked = bool(questions) and questions[-1] >= len(said) - 6
    last = questions[-1] if asked else len(said) - 1
    ending = said[last:] if len("".join(said[last:])) >= (40 if asked else 70) else said[max(last - 1, 0) :]
    named = []
    for number in _NUMBER.findall(reply)[:3]:
        starts = (f"{number}. ", f"{number}) ", f"Option {number}", f"| {number} ")
        named += [shorten(text, 140) for text in said if text.startswith(starts) and text not in ending][-1:]
    proposes = asked or len(reply.split()) < 3 or _OFFER.search(" ".join(ending))
    return " … ".join([*named, " ".join(ending)] if proposes else named)


def _spoken(parts: list[Passage], limits: _Limits) -> str:
    shown = []
    logs = max(sum(part.kind == "log" for part in parts), 1)
    for kind, text in parts:
        if kind == "log":
            text = both_ends(condensed(text), max(limits.output // logs, _BRIEF.output))
        elif kind != "typed":
            text = both_ends(text, limits.output if kind == "code" else limits.prose)
        shown.append(text if kind == "typed" else f"[{_PASTES[kind]}: {text}]")
    return both_ends("\n".join(shown), limits.whole)


def _lead_line(label: str, leads: list[Lead], brief: Line) -> Line:
    text = indented(" […] ".join([f"{label}:", *(lead.text for lead in leads), ""]).rstrip())
    return brief._replace(text=text) if len(brief.text) > len(text) + _WORTH_CUTTING else brief
