"""The sentences that are certainly standing rules, and those that certainly take one back.

To list a sentence is to state that it binds, so the forms are few, and each says by itself that it lasts.
A bare "Don't …" does not: as often as not it is about the task in hand. `binding` ranks all the rest.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from memd.core.extract.pastes import PassageKind, passages
from memd.core.text.sentences import BULLET, sentences
from memd.core.text.terms import topic


def _any_of(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms))


_OPENING = r"(?:^|[,;:] |\b(?:and|but|so) (?=please|from))(?:(?:and|but|so|also|oh|ok|please|pls|just),? )*"
_ORDER = r"(?:^|[,;:] (?:so|please) |: )(?:(?:and|but|so|also|oh|ok|please|pls|just|remember),? )*"
# After "never" or "always", a verb that gives an order has no ending: "Always works" is a remark.
_BARE_VERB = (
    r"(?!(?:mind|the|an?|on|in|at|so|too|been|seen|heard|had|got|saw|was|did|done|thought|knew|gonna|good)\b"
    r"|\w+(?:[^su]s|[^e]ed|[^r]ing)\b)[a-z]"
)
_FROM_NOW_ON = (
    r"(?:from (?:now|here) on|going forward|for the rest of (?:this|the|our) (?:session|chat|conversation))\b"
)
_CLAUSE = r"(?:^|[，,；])(?:请|另外|还有)?"

_SAYS_IT_LASTS = _any_of(
    _OPENING + _FROM_NOW_ON,
    _FROM_NOW_ON + r"\W*$",
    rf"{_OPENING}in (?:the )?future,? (?:please|do not|don'?t|always|never|make sure)\b",
    r"^(?:new|general|ground|house|standing) rule: ",
    rf"{_CLAUSE}(?:今后|从现在(?:开始|起)|从今(?:天起|以后)|以后(?!再|可能|会|有|也许).*(?:[都别]|不要|一律|必须|记得))",
)
_GIVES_A_LASTING_ORDER = _any_of(
    rf"{_ORDER}(?:you (?:must|should) )?(?:never|always|(?:do not|don'?t) ever),? (?:ever )?{_BARE_VERB}",
    rf"{_ORDER}(?:do not|don'?t) .*\b(?:unless i|until i|without (?:asking|checking with|my))\b",
    rf"^(?:when|whenever|before|after|if) [^,]+, (?:please )?(?:never|always) {_BARE_VERB}",
    rf"{_ORDER}whatever you do,? (?:do not|don'?t|never)\b",
    r"\bmust (?:never|always) \w|\b(?:is|are) off[ -]limits\b|^(?:no|do not|don'?t) .*, ever\W*$",
    rf"{_ORDER}only \w+ .*\b(?:when|if) i (?:ask|say|tell)\b",
    rf"{_ORDER}(?:(?:ask|check with) me|get my (?:approval|permission|ok|go-ahead)) (?:first )?before\b",
    rf"{_ORDER}(?:whenever|every time|each time) you [^,]+, (?!(?:it|i|you|my|there)\b){_BARE_VERB}",
    rf"{_ORDER}under no circumstances\b",
    rf"{_CLAUSE}(?:永远(?:不要|别)|千万(?:不要|别)|严禁|每次.*都要|(?:没有|未经)我的?(?:同意|确认|允许|许可).*[不别])",
)
_HEADS_RULES = _any_of(
    r"^(?:(?:some|a few|my|our|the) )?(?:ground |house |standing |project )?(?:rules|conventions)"
    r"(?: for this (?:project|repo|session))?:$",
    r"^(?:请?记住|请?遵守|我们?的|项目).{0,10}(?:规则|规矩|约定|规范)[:：]$",
)
_OWN_LABEL = re.compile(r"(?:important|note|remember|reminder|rule|also|btw|one more thing|注意|记住)[:：]")
_TAKES_BACK = _any_of(
    r"\b(?:forget|ignore|disregard) what i said\b",
    r"\b(?:forget|scratch|scrap|drop|lift(?:ing)?) (?:the|that|my) .{0,30}\b(?:rule|ban|restriction)\b",
    r"\bchanged my mind\b|\bno longer (?:appl|need|ha)|\bneed .*\bany ?more\b",
    r"\b(?:you (?:can|may)|feel free to) (?!not\b).*\b(?:again|after all|whenever)\b",
    r"作废|收回|改主意|不[用必]再",
)
_OF_THE_MOMENT = re.compile(
    r"\b(?:(?:this|that) (?:one|time|once)|just once|for now|right now|yet|today|maybe|might)\b"
    r"|[?？]\W*$|这一?次|暂时|吗"
)
_ONE_TASK = (
    r"\b(?:for|in|on|during|throughout|within|of) (?:this|the current|today's) (?:\w+ )?"
    r"(?:task|session|chat|conversation|thread|pr|pull request|branch|change|refactor\w*|ticket|issue|bug|fix"
    r"|feature|job|run|review|migration|release|experiment|spike|work)\b"
    r"|\bthe rest of (?:the|our) (?:day|session|chat|conversation)\b|\bwhile (?:you|we|i)\b"
    r"|\b(?:for now|today|tonight|this time)\b|[本这此]次|这个(?:任务|会话|分支|对话)|今天|暂时"
)
_FOR_ONE_TASK = re.compile(rf"{_ONE_TASK}|\buntil (?:i|we)\b")
_OPENS_ONE_TASK = re.compile(rf"^(?:\w+,? )?(?:{_ONE_TASK})|(?:{_ONE_TASK}).*[:：]$|^<[\w-]+>")
_PERMITS = re.compile(
    r"\b(?:(?:you|u) (?:can|may)|feel free|go ahead|(?:is|are|it's|that's) (?:\w+ )?(?:fine|ok|okay|allowed)"
    r"|no need)\b|可以.*了|不用.*了"
)
_MENTIONED = re.compile(r"""`[^`]*`|"[^"]*"|“[^”]*”|「[^」]*」""")
_KANA = re.compile("[\u3040-\u30ff]")  # Japanese has the characters of Chinese, with other meanings.
_POINTS_BACK = re.compile(r"\W*(?:\S+ ){1,4}(?:it|them|that|those|there)\b(?! \w+ \w)|.{0,8}(?:它|[这那]样)")
# Words that make a sentence a rule or a reversal, and so say nothing of its subject.
_FORM_WORDS = frozenset(topic("never always ever don not no any going forward rule said use without unless"))

_LONGEST_RULE = 400  # Characters.
_LONGEST_MESSAGE = 3_000  # Beyond this, prose is as likely pasted as typed.


def find_rules(text: str) -> list[str]:
    """The sentences of one message that are certainly standing rules, as typed."""
    found: list[str] = []
    introduced = len(text) > _LONGEST_MESSAGE  # Whether what follows may be someone else's words.
    for kind, passage in passages(text):
        if kind is PassageKind.TYPED:
            found += _rules_in(passage, introduced)
            introduced |= any(_introduces(sentence) for sentence in sentences(passage)[:-1])
    return list(dict.fromkeys(found))


def takes_back(sentence: str) -> bool:
    """Whether a sentence says that something which held no longer does. Leave given once does not."""
    words = _plain(sentence)
    return bool(_TAKES_BACK.search(words)) and not _OF_THE_MOMENT.search(words)


def may_take_back(sentence: str) -> bool:
    """Whether a sentence takes something back, or gives leave that is not just for once."""
    words = _plain(sentence)
    return bool(_TAKES_BACK.search(words) or _PERMITS.search(words)) and not _OF_THE_MOMENT.search(words)


def is_for_one_task(rule: str, before: Iterable[str] = ()) -> bool:
    """Whether a rule limits itself to the work in hand, or one of the sentences `before` it does so."""
    words = _plain(rule)
    if _FOR_ONE_TASK.search(words):
        return True
    return not _SAYS_IT_LASTS.search(words) and any(_OPENS_ONE_TASK.search(_plain(one)) for one in before)


@lru_cache(maxsize=1_024)
def subject(sentence: str) -> frozenset[str]:
    """The words by which a later sentence can be matched with this one."""
    return frozenset(topic(sentence)) - _FORM_WORDS


def unbulleted(sentence: str) -> str:
    bullet = BULLET.match(sentence)
    return sentence[bullet.end() if bullet else 0 :].strip()


def _rules_in(passage: str, introduced: bool) -> Iterator[str]:
    said = sentences(passage)
    in_list = False  # Whether this is under a heading such as "Ground rules:".
    for at, sentence in enumerate(said):
        words, is_item = _plain(sentence), bool(BULLET.match(sentence))
        in_list &= is_item or f"\n{sentence}" not in passage
        if _HEADS_RULES.match(words) and not introduced:
            in_list = True
        elif (in_list and is_item and not _OF_THE_MOMENT.search(words)) or _is_rule(words, introduced):
            yield _with_what_it_needs(passage, said, at)
        elif _introduces(sentence):
            introduced = True


def _is_rule(words: str, introduced: bool) -> bool:
    if len(words) > _LONGEST_RULE or _OF_THE_MOMENT.search(words) or _KANA.search(words):
        return False
    if introduced or _introduces(words.rstrip(":：")):
        return bool(_SAYS_IT_LASTS.match(words))
    return bool(_SAYS_IT_LASTS.search(words) or _GIVES_A_LASTING_ORDER.search(words))


def _introduces(sentence: str) -> bool:
    """A colon is how people announce a paste: "The reviewer wrote: …"."""
    words = _plain(sentence)
    before = re.split(r":(?: |$)|：", words, maxsplit=1)[0]
    own = _OWN_LABEL.match(words) or _GIVES_A_LASTING_ORDER.search(before) or _SAYS_IT_LASTS.search(before)
    return before != words and not own


def _with_what_it_needs(passage: str, said: list[str], at: int) -> str:
    """ "Never edit it" needs the sentence before it, and "Never touch these:" its list."""
    first = last = at
    if said[at].endswith((":", "：")):
        while last + 1 < len(said) and BULLET.match(said[last + 1]):
            last += 1
    elif at and _POINTS_BACK.match(_plain(said[at])) and len(said[at - 1]) <= _LONGEST_RULE:
        first -= 1
    joined = re.search(r"\s*".join(map(re.escape, said[first : last + 1])), passage)
    return unbulleted(joined[0] if joined else said[at])


def _plain(sentence: str) -> str:
    """A sentence as the forms expect it: in lower case, and without the words that it only mentions."""
    words = " ".join(unbulleted(sentence).replace("**", "").replace("’", "'").lower().split())
    return _MENTIONED.sub("x", words[: 2 * _LONGEST_RULE])
