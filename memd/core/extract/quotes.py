"""The person's messages as a summary shows them: as typed, with pastes labelled as pastes."""

import re
from typing import NamedTuple

from memd.core.entries import Entry, Kind
from memd.core.extract.lines import Line, both_ends, indented, key_of, one_line, short_paths, shorten
from memd.core.extract.prose import weigh
from memd.core.speech import Passage, passages

_PASTES = {"log": "pasted log", "code": "pasted code", "quote": "quoted text", "plan": "pasted plan"}
_WHOLE = 2_200  # Up to here, a paste is as likely to be the point of a message as its noise.
_BRIEF_REPLY = 90
_ASSENT = re.compile(
    r"\W{0,3}(?:y(?:es|eah|ep|up|a)?|ok(?:ay)?|sure|no(?:pe)?|go|do (?:it|that|both|all)|please|sounds|lgtm"
    r"|proceed|continue|agreed?|both|all|option|let'?s|fix (?:it|them|that|both|all|#?\d)|[a-d1-9])\b"
    r"|好|可以|行|是|对|嗯|继续|同意|第",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\b(?:\d{1,2}|[A-D])\b")


class _Limits(NamedTuple):
    typed: int
    prose: int  # A quoted review or a plan, which is often the task itself.
    output: int


_BRIEF, _USUAL, _FULL = _Limits(220, 100, 60), _Limits(2_400, 900, 300), _Limits(24_000, 7_000, 1_200)


class Quote(NamedTuple):
    at: int
    span: int
    lengths: tuple[Line, Line, Line]  # Brief, usual and full; often one and the same.
    words: str
    asks: bool  # It sets work, and is more than an answer or a nod.


def quote(entry: Entry, at: int, span: int, before: str = "", refused: str = "") -> Quote:
    """`before` is the agent's last message; `refused`, the call that a refusal stopped."""
    text = entry.text.strip()
    nod = entry.kind is Kind.TEXT and len(text.encode()) < _BRIEF_REPLY and bool(_ASSENT.match(text))
    if entry.kind is Kind.PLAN:
        plan = _plan(text)
        texts = [f"Plan, written by the agent and approved: {shorten(plan, n)}" for n in (240, 1_500, 7_000)]
    else:
        label = _label(entry, _proposal(before, text) if nod else "", refused)
        parts = passages(text)
        usual = _Limits(_WHOLE, _WHOLE, _WHOLE) if len(text) <= _WHOLE else _USUAL
        limits = (_BRIEF, usual, usual if len(text) <= _WHOLE else _FULL)
        texts = [
            f"{label}: {both_ends(_spoken(parts, limit), limit.typed + limit.prose)}" for limit in limits
        ]
        if len(text) <= _WHOLE:
            texts[1:] = [f"{label}: {_spoken(parts, _Limits(*[4 * _WHOLE] * 3))}"] * 2
    key = key_of("said", entry.subject + text)
    shown = {text: Line(at, indented(text), key) for text in texts}
    brief, usual_line, full = (shown[text] for text in texts)
    return Quote(at, span, (brief, usual_line, full), text, entry.kind in (Kind.TEXT, Kind.PLAN) and not nod)


def _label(entry: Entry, proposal: str, refused: str) -> str:
    if entry.kind is Kind.ANSWER:
        return f"Person (asked “{one_line(entry.subject, 240)}”)"
    if entry.kind is Kind.REFUSAL:
        return f"Person (refusing {one_line(short_paths(refused or entry.name), 100) or 'a call'})"
    return f"Person (replying to the agent's “{proposal}”)" if proposal else "Person"


def _proposal(message: str, reply: str) -> str:
    """What a bare "yes" or "do 2" agreed to: the items it names and the agent's closing question."""
    sentences = [sentence.text for sentence in weigh(message, "closing")]
    questions = [at for at, text in enumerate(sentences) if text.endswith(("?", "？"))]
    last = questions[-1] if questions and questions[-1] >= len(sentences) - 6 else len(sentences) - 1
    ending = sentences[last:]
    if len("".join(ending)) < 70:
        ending = sentences[max(last - 1, 0) :]
    named = []
    for number in _NUMBER.findall(reply)[:3]:
        starts = (f"{number}. ", f"{number}) ", f"Option {number}", f"| {number} ")
        named += [shorten(text, 140) for text in sentences if text.startswith(starts)][-1:]
    return one_line(" … ".join([*(item for item in named if item not in ending), " ".join(ending)]), 400)


def _spoken(parts: list[Passage], limits: _Limits) -> str:
    shown = []
    for kind, text in parts:
        if kind == "typed":
            shown.append(both_ends(text, limits.typed))
        else:
            limit = limits.prose if kind in ("quote", "plan") else limits.output
            shown.append(f"[{_PASTES.get(kind, 'pasted')}: {both_ends(text, limit)}]")
    return "\n".join(shown)


def _plan(text: str) -> str:
    """A plan's prose. Its code is a draft of what the files will hold."""
    prose = "".join(text.split("```")[::2]).replace("**", "")
    return "\n".join(line.lstrip("# ") for line in prose.splitlines() if line.strip(" -|:"))
