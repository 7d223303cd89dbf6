"""Which sentences of an agent's prose are worth keeping: causes, decisions, results, open ends."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from memd.core.text.clipping import both_ends, short_paths
from memd.core.text.escaping import inert, one_line

Voice = Literal["closing", "passing", "thinking", "report"]

# A closing message is written for the person; a passing one precedes a call; thinking is often wrong.
_BASE: dict[Voice, float] = {"closing": 0.42, "passing": 0.3, "report": 0.24, "thinking": 0.0}
_MOST_BYTES = 16_000
_SENTENCE_BYTES = 420
_MOST_ITEMS = 5
_SHORT_CODE = 200
_CODE = "[code]"

_CAUSE = re.compile(
    r"\b(?:root cause|caused by|culprit|turns out|that's why|(?:this|that) explains|the reason|"
    r"found (?:it|the)|(?:issue|problem|bug|cause|fix|solution|catch|difference|insight)"
    r"(?: here)?(?: is\b| was\b|:)"
    r"|decid(?:ed|ing)|decision|chose|go(?:ing)? with|went with|settled on|recommend|verdict|conclusion"
    r"|ruled out|real (?:blocker|issue|problem|bug|cause)|no (?:code )?(?:fix|changes?) (?:is |are )?needed)"
    r"|^why\b|\b(?:fail|break|broke|crash|hang)[^.]{0,60} because"
    r"|根本原因|根因|原因是|问题(?:是|在于|出在)|决定|结论|建议|选择了"
)
_REASON = re.compile(
    r"\b(?:because|since|instead|rather than|so that|otherwise|due to|which means|so (?:the|it|we|i)\b"
    r"|to avoid|trade-?off|causes|causing|intentional|deliberate|on purpose|but\b|however"
    r"|careful)"
    r"|因为|所以|由于|导致|而不是|为了|改用|但"
)
_STATUS = re.compile(
    r"\b(?:fail(?:s|ed|ing|ures?)|pass(?:es|ed|ing)?\b|broken|fixed|confirmed|verified|committed|pushed|merged"
    r"|remain(?:s|ing)|still|not yet|blocked|pre-?existing|unrelated|next step|follow-up|todo|missing|never"
    r"|must|can't|cannot|doesn't|does not|didn't|did not|isn't|won't|no longer|reverted|skipped|deferred"
    r"|(?<=\w )now \w+s\b|(?:re)?moved|renamed|replaced)"
    r"|失败|通过|已(?:经|修复|完成)|还(?:没|需)|尚未|下一步|不能|无法|发现"
)
_SPECIFIC = re.compile(r"[`\d_/]|[a-z][A-Z]")
_INTENT = re.compile(
    r"(?:(?:now|next|first|then|ok|okay|good|great|perfect|so|and|also|finally|actually|wait)[,.!:]? ){0,3}"
    r"(?:let me|let's|i'll|i will|i(?:'m| am) (?:going to|now \w+ing|\w+ing)|(?:i|we) (?:also |still )?"
    r"(?:need to|should|want to)|need to|time to|next[,: ]|now (?:update|add|fix|run|check|the|for)\b"
    r"|(?:check|look|read|runn|search|updat|add|verify|wait|investigat)ing\b)"
    r"|(?:好的?[，。]?)?(?:让我|我来|我先|我将|我会|现在|接下来|下一步)"
)
_FILLER = re.compile(
    r"(?:you're (?:absolutely )?right|(?:good|great|interesting) (?:catch|question|point|call|idea|thinking)"
    r"|that's an? [\w ]{1,30}[.!]$|based on [\w ]{1,30}, here"
    r"|here(?:'s| is| are) (?:a |the |what)|(?:now )?i (?:now )?(?:have|understand|see)\b|let me know"
    r"|the user\b)[^`]{0,60}$"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<!\d\.) (?=[^a-z])|(?<=[。！？])")
_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) ")
_NUMBERED = re.compile(r"\d{1,2}[.)] ")
# A link's label stands for it, except that a pull request or an issue is known by its address.
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\( ?<?(?:[/.]|http(?![^()]{1,200}/(?:pull|issues)/))[^()]{1,400}\)")
_BOLD_LINE = re.compile(r"\*\*[^*.!?]{1,40}\*\*\s*")
_DRAWING = re.compile(r"[\s|:=*_`─-╿★-]*|</?[\w-]+>")


class Sentence(NamedTuple):
    text: str
    worth: float
    intent: bool = False  # It says what the agent is about to do.
    heading: bool = False  # It means something only with what follows it.


@lru_cache(maxsize=512)  # The newest span is digested again after each round.
def weigh(text: str, voice: Voice) -> tuple[Sentence, ...]:
    """Every sentence of a message, safe for a line, with its worth from 0 to 1."""
    weighed: list[Sentence] = []
    substantial = 0
    parts = list(_parts(both_ends(text, _MOST_BYTES)))
    for part, heading in parts:
        lower = part.lower().replace("’", "'")
        announces_call = heading and voice == "passing" and len(weighed) == len(parts) - 1
        intent = announces_call or bool(_INTENT.match(lower))
        worth = _worth(part, lower, voice, intent, place=substantial)
        # A reply that opens with a bare "No." needs it in front of its reasons.
        heading |= voice == "closing" and not weighed and worth > 0 and len(part.encode()) < 30
        substantial += worth > 0 and not heading
        weighed.append(Sentence(one_line(short_paths(part), _SENTENCE_BYTES), worth, intent, heading))
    return _level(_carry(weighed))


def excerpt(sentences: tuple[Sentence, ...], chosen: list[int]) -> str:
    """The chosen sentences in their order, each under its heading, with gaps marked."""
    wanted = set(chosen) | {at - 1 for at in chosen if at and sentences[at - 1].heading}
    words: list[str] = []
    for at in sorted(wanted):
        if words and at - 1 not in wanted:
            words.append("…")
        words.append(sentences[at].text)
    return inert(" ".join(words))


def gist(sentences: tuple[Sentence, ...], limit: int) -> str:
    """The best of a message within about `limit` bytes."""
    chosen: list[int] = []
    for at in sorted(range(len(sentences)), key=lambda at: -sentences[at].worth):
        size = len(sentences[at].text.encode())
        if size <= limit or not chosen:
            chosen.append(at)
            limit -= size
    return excerpt(sentences, chosen)


def _worth(text: str, lower: str, voice: Voice, intent: bool, place: int) -> float:
    cause = bool(_CAUSE.search(lower))
    if voice == "thinking" and (not cause or lower.endswith("?")):
        return 0.0
    reason = bool(_REASON.search(lower))
    if (
        text == _CODE
        or text.endswith((");", "{", "}"))
        or _FILLER.match(lower)
        or (intent and voice != "closing" and not (cause or reason))
    ):
        return 0.0
    worth = _BASE[voice] + 0.36 * cause + 0.17 * reason + 0.12 * bool(_STATUS.search(lower)) - 0.2 * intent
    worth += 0.06 if _SPECIFIC.search(text) else -0.06
    worth -= 0.12 * (text.startswith("|") or (text[0] == text[-1] == "`"))
    if voice == "report":
        worth += 0.16 * (place < 3)
    elif voice == "closing":
        lead = (0.28, 0.14)[place] if place < 2 else -0.002 * min(place, 40)
        worth += lead + 0.12 * text.endswith(("?", "？")) + 0.07 * bool(_NUMBERED.match(text))
    return min(worth * min((len(text.encode()) + 15) / 55, 1.0), 1.0)


def _carry(sentences: list[Sentence]) -> list[Sentence]:
    """An announcement of a cause is worth nothing alone, and makes what follows it worth more."""
    for at, sentence in enumerate(sentences[:-1]):
        announces = len(sentence.text) < 45 and _CAUSE.search(sentence.text.lower())
        if sentence.heading or announces:
            following = sentences[at + 1]
            worth = max(following.worth + (0.3 if announces else 0.04), sentence.worth - 0.05)
            if following.text == _CODE:
                left = 1.0 if _CAUSE.search(sentence.text.lower()) and not announces else 0.7
                sentences[at] = sentence._replace(worth=sentence.worth * left, heading=False)
            elif not following.intent and not sentence.intent:
                sentences[at + 1] = following._replace(worth=min(worth, 1.0))
                sentences[at] = sentence._replace(worth=0.0, heading=True)
    return sentences


def _level(sentences: list[Sentence]) -> tuple[Sentence, ...]:
    """One item of a numbered list misleads without the others, so they come close behind it."""
    items = [at for at, sentence in enumerate(sentences) if _NUMBERED.match(sentence.text) and sentence.worth]
    best = max((sentences[at].worth for at in items), default=0.0)
    for at in items[:_MOST_ITEMS]:
        sentences[at] = sentences[at]._replace(worth=max(sentences[at].worth, 0.92 * best))
    return tuple(sentences)


def _parts(text: str) -> Iterator[tuple[str, bool]]:
    """Sentences, items and rows without their Markdown, each with whether it introduces the next."""
    for at, block in enumerate(text.split("```")):
        if at % 2:
            code = " ".join(block.partition("\n")[2].split())
            if code:
                yield f"`{code}`" if len(code) <= _SHORT_CODE else _CODE, False
            continue
        for raw, below in pairwise([*block.splitlines(), ""]):
            line = (_LINK.sub(r"\1", raw) if "](" in raw else raw).replace("**", "").strip()
            if _DRAWING.fullmatch(line) or "────" in line:
                continue
            if line.startswith("#") or _BOLD_LINE.fullmatch(raw):
                yield f"{line.lstrip('# ').rstrip(':')}:", True
            elif line.startswith("|") or (_ITEM.match(line) and len(line) < 200):
                yield line, line.endswith((":", "：")) or below.startswith(("|--", "| --", "|:-"))
            else:
                for part in filter(None, _SENTENCE_END.split(line)):
                    yield part, part.endswith((":", "："))
