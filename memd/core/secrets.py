"""Masking of keys, tokens and passwords.

A secret gives itself away by its shape (a provider's prefix, a private key block) or by what stands before
it (a name, a header, a flag). Every byte of every transcript passes through here, so no pattern searches
the whole text: each is tried only where a plain substring search found its trigger.
"""

import re
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

MASK = "[secret]"


def mask(text: str) -> str:
    """Replace each secret in `text` with `MASK`. Masking twice changes nothing more."""
    pieces: list[str] = []
    kept_from = 0
    for start, end in sorted(_secrets(text)):
        if start > kept_from or not pieces:
            pieces += text[kept_from:start], MASK
        kept_from = max(kept_from, end)
    return "".join(pieces) + text[kept_from:]


def _secrets(text: str) -> Iterator[tuple[int, int]]:
    # One byte for each character, so that positions carry over to `text`.
    folded = text.encode("ascii", "replace").lower()
    yield from _provider_keys(text, folded)
    lowered = folded.decode()
    for trigger, clue in _TRIGGERS:
        haystack = lowered if trigger.isascii() else text
        at = haystack.find(trigger)
        while at >= 0:
            found = clue.pattern.match(text, at)
            if found and clue.confirms(found):
                yield found.span("value")
            # Never reading a value twice keeps the work linear.
            at = haystack.find(trigger, max(at + 1, found.end() if found else 0))


# Secrets known by their shape.

_KEY_CHARACTERS = (string.ascii_lowercase + string.digits + "_-").encode()
_OUTLINE = bytes(ord("k") if byte in _KEY_CHARACTERS else ord(" ") for byte in range(256))
_LONG_WORD = re.compile(b"k" * 20 + b"k*")  # Spelt out, because `re` searches quickly only for a literal.
_PROVIDER_KEY = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:
      (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b | LTAI[A-Za-z0-9]{16,20}\b | AKID[A-Za-z0-9]{32}\b
    | (?:gh[pousr]|npm|hf|gsk|r8|whsec|[sr]k_(?:live|test|prod)|shp(?:at|ca|pa|ss)|do[opr]_v1|lin_api|sbp|ntn
        |rubygems|glsa|pcsk|nfp|lsv2_(?:pt|sk)|sntry[su]|pscale_(?:tkn|pw))_(?=[a-z_]{0,40}[A-Z0-9])[A-Za-z0-9]{20}\w*
    | (?:github_pat_|gl(?:pat|ptt|dt|rt|cbt|oas)-|sk-ant-|sk-proj-|sk-svcacct-|sk-admin-|sk-or-|xox[abeprs]-|xapp-
        |GOCSPX-|pypi-Ag|dckr_pat_|sb_secret_|tskey-|sq0(?:atp|csp)-|PMAK-|NRAK-|AGE-SECRET-KEY-1|figd_)[\w-]{15,}
    | (?:sk|xai|pplx|nvapi|tvly)-(?=[\w-]{0,20}[A-Za-z0-9]{16})[\w-]{20,}
    | AIza[\w-]{30,} | ATATT3[\w=-]{30,} | dapi[0-9a-f]{32} | SK[0-9a-f]{32}\b | key-[0-9a-f]{32}\b
    | eyJ[\w-]{10,}(?:\.[\w-]*){0,2}
    )
    | (?<=\bSG\.)[\w-]{20,24}\.[\w-]{30,} | (?<=ya29\.)[\w.-]{20,} | (?<=\bhv[sb]\.)[\w-]{24,}
    | (?<=\d{8}:)AA[\w-]{32,}
    """,
    re.VERBOSE | re.ASCII,
)


def _provider_keys(text: str, folded: bytes) -> Iterator[tuple[int, int]]:
    for word in _LONG_WORD.finditer(folded.translate(_OUTLINE)):
        start = word.start()
        if text[start - 1 : start] == "\\":  # The `n` of an escaped line break.
            start += 1
        if key := _PROVIDER_KEY.match(text, start):
            yield key.span()


class _Clue(NamedTuple):
    triggers: tuple[str, ...]
    pattern: re.Pattern[str]
    confirms: Callable[[re.Match[str]], bool]


def _real(found: re.Match[str]) -> bool:
    return found["value"][0] not in "$<{%[*"


_CLUES = (
    _Clue(("private key",), re.compile(r"PRIVATE KEY[A-Z ]*-----(?P<value>[\w\s+/=\\]{20,})"), _real),
    _Clue(("://",), re.compile(r"://[^\s:/@]*:(?P<value>[^\s/]+)@"), _real),
    _Clue(
        ("password", "secret", "token", "api_key", "bearer"),
        re.compile(
            r"""\w{1,20}["']?(?: ?[:=] ?|(?<=earer) )["']?(?P<value>(?=[a-z]{0,30}\d)[\w+/=!@#-]{6,})""", re.I
        ),
        _real,
    ),
)
_TRIGGERS = [(trigger, clue) for clue in _CLUES for trigger in clue.triggers]
