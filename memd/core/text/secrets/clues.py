"""Secrets known by the words around them: in prose, headers, links and connection strings."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from memd.core.text.secrets.values import (
    BREAK,
    QUOTE,
    Bounds,
    is_code,
    is_generated,
    is_like_a_password,
    is_literal,
    is_reference,
    is_unlike_a_word,
)

Judge = Callable[[re.Match[str]], bool]


@dataclass(frozen=True)
class _Clue:
    triggers: tuple[str, ...]  # In lower case.
    source: str  # A pattern that starts at a trigger and captures `value`.
    confirms: Judge

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.source, re.IGNORECASE | re.VERBOSE | re.ASCII)


_CLUES: list[_Clue] = []


def _clue(triggers: tuple[str, ...], source: str) -> Callable[[Judge], Judge]:
    def register(confirms: Judge) -> Judge:
        _CLUES.append(_Clue(triggers, source, confirms))
        return confirms

    return register


@cache
def _clues_by_trigger() -> dict[str, list[_Clue]]:
    triggers = [trigger for clue in _CLUES for trigger in clue.triggers]
    return {trigger: [clue for clue in _CLUES if trigger in clue.triggers] for trigger in triggers}


def after_clues(text: str, folded: str) -> Iterator[Bounds]:
    """Where each secret starts and ends. `folded` is the text in lower-case ASCII."""
    for trigger, clues in _clues_by_trigger().items():
        haystack = folded if trigger.isascii() else text
        if trigger not in haystack:
            continue
        for clue in clues:
            at = haystack.find(trigger)
            while at >= 0:
                found = clue.pattern.match(text, at)
                if found and clue.confirms(found):
                    yield found.span("value")
                # Going on from the end of a match keeps the work linear.
                at = haystack.find(trigger, found.end() if found else at + 1)


_SAID = r"""(?:\*\*)? (?P<quote>["'`“「])? (?P<value> [!\#-&(-+\--_a-~]{1,4096} (?<![.;:)?*]) )"""
_OF = r"(?:\ (?:for|of|to|on|from|I|we|you|they) (?:\ [\w.@'-]{1,40}){1,5}? )?"  # Which one is meant.
_BELOW = rf"(?: :\ ?{BREAK}{{1,2}} (?:```\w*{BREAK})? \ {{0,8}} )"


def _before(found: re.Match[str], length: int) -> str:
    return found.string[max(found.start() - length, 0) : found.start()]


@_clue(
    ("pass", "pw", "密码", "口令"),
    rf"""(?: (?:pass(?:word|phrase|code)|\bpwd?) {_OF}
             (?: (?:\ (?:is\ now|is|was|to|should\ be|will\ be)|'s) (?: {_BELOW} | [:\ ]\ ? ) | ： )
           | (?:密码|口令) \ ? (?: [是为：:=\ ] | 改[成为] | 设置?[为成] ) [：:\ ]{{0,2}}
         ) {_SAID}""",
)
def _spoken_password(found: re.Match[str]) -> bool:
    """In "the password is X", X is far more often "wrong" than a password."""
    value = found["value"]
    return is_literal(value) and bool((found["quote"] and not is_code(value)) or is_unlike_a_word(value))


@_clue(
    ("pass", "pw"), rf"""(?<![\w.-]) (?:pass(?:word|phrase)|pw) {_OF} (?: {_BELOW} | :?\ (?:-\ )? ) {_SAID}"""
)
def _password_beside_the_word(found: re.Match[str]) -> bool:
    return is_like_a_password(found["value"]) and "(" not in found["value"]


@_clue(
    ("cred", "login", "log in", "sign in"),
    rf"""(?: cred(?:ential)?s | log\ ?in | sign\ in ) {_OF} (?: :|\ (?:are|is|with|as):? )
    \ [\w.@-]{{1,60}} (?: \ /\  | [:/] ) {_SAID}""",
)
def _password_after_a_user(found: re.Match[str]) -> bool:
    return is_like_a_password(found["value"]) and "/" not in found["value"]


@_clue(
    ("auth", "cred", "login"),
    rf"""(?: auth | cred(?:ential)?s? | login ) \ ?=?\ ? \( {QUOTE} [\w.@-]{{1,60}} {QUOTE} ,\ ?
    (?P<quote>{QUOTE}) (?P<value> \S{{1,200}}? ) (?P=quote) \)""",
)
def _password_in_a_pair(found: re.Match[str]) -> bool:
    return is_like_a_password(found["value"])


_SPOKEN_OF = re.compile(
    r"""(?: \b(?:the|my|our|your|this|that|a|new|old|here's) (?:\ (?P<kind>[\w-]+))? | api | access | secret )
    [\ _-]$""",
    re.VERBOSE | re.IGNORECASE,
)
INDEX = re.compile(
    "cache|public|primary|foreign|idempotency|sort|partition|object|issue|row|lookup|map|hash|host|same|gpg"
)


@_clue(
    ("secret", "token", "key", "密钥", "令牌"),
    rf"""(?: secret | token | (?P<key>key) | 密钥 | 令牌 ) {_OF}
    (?: (?:\ is)?{_BELOW} | \ (?:is\ now|is|was|[-—]):?\  | \ ?[是为：][：\ ]? | :\ ?
      | \ (?=`?[\w+/-]{{24}}) )
    {_SAID}""",
)
def _spoken_key(found: re.Match[str]) -> bool:
    """A key can be an index as well, so that word counts only in a sentence that speaks of no such kind."""
    value, before = found["value"], _before(found, 40)
    if found["key"] and not found[0][3:].lstrip().startswith(("是", "为", "：")):
        spoken = _SPOKEN_OF.search(before)
        if not spoken or INDEX.fullmatch((spoken["kind"] or "").lower()):
            return False
    is_in_a_name = before[-1:].isascii() and (before[-1:].isalnum() or before[-1:] == "_")
    return not is_in_a_name and len(value) >= 12 and is_generated(value) and "(" not in value


@_clue(
    ("auth", "bearer"),
    rf"""(?: authorization {QUOTE}? \]? \ ?[:=,]\ ? {QUOTE}?
             (?: (?P<scheme>basic|bearer|token|bot|apikey)\  )?
           | bearer\  )
    (?!x-) (?P<value> [\w.~+/=-]++ )""",
)
def _authorization(found: re.Match[str]) -> bool:
    value = found["value"]
    return is_generated(value) or (bool(found["scheme"]) and len(value) >= 12 and is_literal(value))


_CRUMB = r"""[^\s"'`\\;]++"""


@_clue(
    ("cookie",),
    rf"""cookie {QUOTE}? [:\ ]\ ? {QUOTE}? [\w.-]{{1,60}} =
    (?P<value> {_CRUMB} (?: ;\ ?[\w.-]{{1,60}}={_CRUMB} )*+ )""",
)
def _cookie(found: re.Match[str]) -> bool:
    return len(found["value"]) >= 8 and is_literal(found["value"])


@_clue(("://",), r"""://[^\s:/"'\[]{0,100}+ : (?P<value> (?!\d+[?\#,]) [^\s/"'`]{1,300} ) @(?=[\w\[$<{])""")
def _password_in_url(found: re.Match[str]) -> bool:
    value = found["value"]
    return not is_reference(value) and value.lower() not in ("password", "pass", "token", "x-oauth-basic")


@_clue(
    ("://",),
    r"""://(?: hooks\.slack\.com/\w+/ | discord(?:app)?\.com/api/webhooks/\d+/
             | (?=[0-9a-z]{32,64}[:@])                                    # A token in place of a user.
             | [^\s"'?:]{1,300}+ \? [^\s"':]{0,600}? \b(?:sig|signature)=  # A signed link.
        ) (?P<value> [\w/%+-]++ )""",
)
def _key_in_url(found: re.Match[str]) -> bool:
    return is_generated(found["value"])
