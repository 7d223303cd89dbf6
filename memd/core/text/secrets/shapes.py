"""Secrets with a form of their own: the keys that providers issue, and private key blocks."""

import re
import string
from collections.abc import Iterator

_WORD_BYTES = (string.ascii_lowercase + string.digits + "_-").encode()
_OUTLINE = bytes(ord("w") if byte in _WORD_BYTES else ord(" ") for byte in range(256))
_LONG_WORD = re.compile(b"w" * 19 + b"w+")  # Spelt out, because `re` searches quickly only for a literal.

_KEY = re.compile(
    r"""
    # What can cling to the front of a word: the end of `\n`, of `%3D` or of a colour code, or a diff's minus.
    (?: (?<=\\)[nrt] | (?<=%)[0-9A-F]{2} | (?<=[\[;])\d{1,2}m | [-_]{1,2} )?
    (?P<key>
      (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b | (?:LTAI|AKID)[A-Za-z0-9]{16,32}\b
    | (?: gh[pousr] | npm | hf | gsk | r8 | whsec | [sr]k_(?:live|test|prod) | shp(?:at|ca|pa|ss) | do[opr]_v1
        | lin_api | sbp | ntn | rubygems | glsa | nfp | lsv2_(?:pt|sk) | sntry[su] | pscale_(?:tkn|pw)
      )_[A-Za-z0-9]{16}\w*
    | (?: github_pat_ | gl(?:pat|ptt|dt|rt|cbt|oas)- | sk-(?:ant|proj|svcacct|admin|or)- | xox[abceprs]-
        | xapp- | GOCSPX- | pypi-Ag | dckr_pat_ | sb_secret_ | tskey- | sq0(?:atp|csp)- | PMAK- | NRAK-
        | AGE-SECRET-KEY-1 | figd_ | pcsk_
      )[\w-]{14,}
    | (?:sk|xai|pplx|nvapi|tvly)-(?=[\w-]{0,20}[A-Za-z0-9]{16})[\w-]+
    | AIza[\w-]{30,} | ATATT3[\w=-]{30,} | (?:dapi|SK|key-)[0-9a-f]{32}\b | [0-9a-f]{32}-us\d\d?\b
    | eyJ[\w-]++\.[\w-]{2,}(?:\.[\w-]+){0,3}                      # JSON Web Token
    | [MNO][\w-]{22,26}\.[\w-]{6}\.(?=[\w-]{0,26}\d)[\w-]{27,}    # Discord
    | (?<=\bSG\.)[\w-]{20,24}\.[\w-]{30,}                         # SendGrid
    | (?<=ya29\.)[\w-]+(?:\.[\w-]+){0,3} | (?<=\b1//)0[\w-]{30,}  # Google OAuth
    | (?<=\bhv[sb]\.)[\w-]+                                       # Vault
    | (?<=\d{8}:)AA[\w-]{32,}                                     # Telegram
    )""",
    re.VERBOSE | re.ASCII,
)


def provider_keys(text: str, folded: bytes) -> Iterator[tuple[int, int]]:
    """Where each key starts and ends. `folded` is the text in lower-case ASCII."""
    for word in _LONG_WORD.finditer(folded.translate(_OUTLINE)):
        if found := _KEY.match(text, word.start()):
            yield found.span("key")


# Between two lines of a key: a line break, and whatever a diff, a listing or a string literal adds to it.
_GAP = r"""(?: \s | \\+[nr]? | ["',+>|\#→] | -(?!-{2,4}[BE]) | \d{1,6}(?=[\t→:]):? ){0,60}+"""
_BASE64 = "[A-Za-z0-9+/=]"
_BLOCK = re.compile(
    rf"""
    (?P<begin> BEGIN [A-Z ]{{1,12}} PRIVATE\ KEY (?:\ BLOCK)? ----- {_GAP}
        (?: [A-Z][\w-]{{2,10}}:\ [^\n\\]{{1,80}} {_GAP} ){{0,4}} )?
    (?P<body> (?(begin) {_BASE64}{{4,}}+ | {_BASE64}{{16,}}+ ) (?: {_GAP} {_BASE64}{{16,}}+ )*+
        # Short lines count only just before the end, or a cut-off key would take the next words with it.
        (?P<end> (?: {_GAP} {_BASE64}++ ){{0,2}} (?= {_GAP} -----END [A-Z ]{{1,12}} PRIVATE\ KEY ) )?
    )""",
    re.VERBOSE | re.ASCII,
)


def private_keys(text: str) -> Iterator[tuple[int, int]]:
    """Where the body of each key starts and ends. One of its two marker lines may have been cut off."""
    if "PRIVATE KEY" in text:
        for found in _BLOCK.finditer(text):
            if found["end"] is not None or (found["begin"] and len(found["body"]) >= 16):
                yield found.span("body")
