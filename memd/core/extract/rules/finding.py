"""Finding the standing rules in a message."""

import re
from collections.abc import Iterator
from functools import lru_cache

from memd.core.extract.pastes import passages
from memd.core.extract.rules.chinese import CHINESE, SIMPLIFIED
from memd.core.extract.rules.english import ENGLISH
from memd.core.text.phrases import Phrases
from memd.core.text.sentences import BULLET, sentence_bounds, sentences

ENOUGH = 0.5
_UNMISTAKABLE = 0.8
_LONGEST_LIST = 20
_LONGEST = 400  # Characters. A longer sentence is weighed in parts, which bounds the cost of every phrase.

_PART = re.compile(rf"(?s)\S.{{0,{_LONGEST}}}(?:$|[,;，；])|\S.{{0,{_LONGEST}}}\s|\S{{1,{_LONGEST}}}")
_MENTIONED = re.compile(r"""`[^`]*`|"[^"]*"|“[^”]*”|「[^」]*」|(?<!\w)'[^']*'(?!\w)""")
_WORDS = re.compile(r"[^\W\d]{2}")
_HAN = re.compile(r"[一-鿿]")
_HEADS_RULES = Phrases(
    r"<rules>[^.:：]{0,40}[:：]$ | ^#.{0,40}<rules>[^.]{0,40}$ | ^<rules>$",
    {
        "rules": """
            rules | conventions | constraints | preferences | guidelines | house style | non-negotiables
            (keep|bear) in mind | to remember | how (i|we) (like to )?work | from now on | going forward
            规[则矩范] | 约[定束] | 原则 | 注意事项"""
    },
)
_POINTS_BACK = Phrases(r"""
    \W*([\w']+,? ){1,3}(it|them|there|that(?= again| any|\W*$)|those(?=\W*$)) | .{0,8}(它|[这那]样|这么做)
""")


def strength(sentence: str) -> float:
    """How surely a sentence is a standing rule, from 0 to 1."""
    parts = (part for whole in sentences(sentence) for part in _PART.findall(whole))
    return max(map(_strength, parts), default=0.0)


def find_rules(text: str) -> list[str]:
    """The standing rules in one message of the person's, as typed."""
    typed = (passage.text for passage in passages(text) if passage.kind == "typed")
    return list(dict.fromkeys(rule for passage in typed for rule in _rules_in(passage)))


def statements(text: str) -> list[tuple[int, int]]:
    """Where each sentence, or part of an overlong one, starts and ends."""
    return [part.span() for bounds in sentence_bounds(text) for part in _PART.finditer(text, *bounds)]


def typed_statements(text: str) -> list[str]:
    """The distinct sentences of a message, without what was pasted."""
    typed = (passage.text for passage in passages(text) if passage.kind == "typed")
    said = (unbulleted(passage[start:end]) for passage in typed for start, end in statements(passage))
    return list(dict.fromkeys(said))


def plain(sentence: str) -> str:
    """The form in which the patterns expect a sentence."""
    return (
        re.sub(r"[ \t\xa0]+", " ", unbulleted(sentence))
        .lower()
        .replace("’", "'")
        .replace("**", "")
        .translate(SIMPLIFIED)
    )


def unbulleted(sentence: str) -> str:
    bullet = BULLET.match(sentence)
    return sentence[bullet.end() if bullet else 0 :].strip()


@lru_cache(maxsize=4096)
def _strength(sentence: str) -> float:
    if not _WORDS.search(sentence):
        return 0.0
    words = _MENTIONED.sub("§", plain(sentence))
    weight = CHINESE.weigh(words) if _HAN.search(words) else 0.0
    if len(_HAN.findall(words)) * 4 < len(words):
        weight = max(weight, ENGLISH.weigh(words))
    return round(min(max(weight, 0.0), 1.0), 2)


def _rules_in(text: str) -> Iterator[str]:
    bounds = statements(text)
    listed = False  # Whether this is under a heading such as "Ground rules:".
    taken = 0  # Where the last rule ended.
    for at, (start, end) in enumerate(bounds):
        part = text[start:end]
        is_item = bool(BULLET.match(part))
        listed &= is_item or text[start - 1 : start] != "\n"
        if _HEADS_RULES.found_in(plain(part)):
            listed = True
        elif start >= taken and (is_rule(part) or (listed and is_item and part[-1] not in "?？")):
            if part[-1] in ":：":  # "Never touch:" is nothing without its list, nor the list without it.
                end = _end_of_list(text, bounds[at : at + _LONGEST_LIST])
            elif at and not is_item and _POINTS_BACK.opens(plain(part)):
                previous = bounds[at - 1][0]
                start = previous if previous >= max(taken, end - _LONGEST) else start
            taken = end
            yield unbulleted(text[start:end])


def is_rule(part: str) -> bool:
    is_title_or_row = part.startswith(("#", "|"))
    return _strength(part) >= (_UNMISTAKABLE if is_title_or_row else ENOUGH)


def _end_of_list(text: str, bounds: list[tuple[int, int]]) -> int:
    (opening, end), *following = bounds
    for start, stop in following:
        if not BULLET.match(text, start) or stop - opening > _LONGEST:
            break
        end = stop
    return end
