"""Whether what a model wrote is well-formed, and grounded in what it was shown."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import msgspec

from memd.core.text.sentences import sentences
from memd.core.text.tokens import estimate
from memd.models.model import Rejected

T = TypeVar("T")

_CODE = re.compile(r"`([^`\n]{1,400})`")
_QUOTE = re.compile(r"""["“„«「]([^"“”«»「」\n]{1,600})["”“»」]|(?<!\w)['‘]([^\n]{1,600}?)['’](?!\w)""")
_ATTRIBUTED = re.compile(
    r"(?:\b(?:user|person)(?:['’]s)?\W+(?:\w+\W+){0,2}?"
    r"(?:said|says|wrote|writes|typed|asked|asks|told|ordered|instructed|stated|replied|answered|requested"
    r"|insisted|demanded|confirmed|words|rule|instruction|order)(?: (?:the agent|me|us|to|that|is|was))*"
    r"|\b(?:user|person):|用户[^，。；\n]{0,4}(?:说|要求|指示|表示|回答|回复|写道))[\s:,：，]*$",
    re.IGNORECASE,
)
_SHORTEST_QUOTE = 20  # Bytes. Less than this in quotation marks is a term, unless someone is said to say it.
_LONGEST_COPY = 400
_ELLIPSIS = re.compile(r"\.\.\.|…")

_TOKEN = re.compile(r"[\w./~-]+", re.ASCII)
_WORD = re.compile(r"\w+", re.ASCII)
_IDENTIFIER = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z][a-z]|^(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{7,}$")
_FILE = re.compile(
    r"\w\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|swift|cs|cpp|cc|[ch]|sh|sql|md|txt|jsonl?|ya?ml|toml|ini|cfg"
    r"|conf|env|lock|xml|html|s?css|vue|proto|tf|csv|log)$"
)
# Spelt like identifiers, but any writer may use them.
_PRODUCTS = re.compile(r"git(?:hub|lab)|(?:java|type)script|powershell|websockets?|(?:node|next|vue)\.js")


def parse_object(text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Rejected("it is not the JSON object that was asked for", str(error)) from None


def plain(text: str) -> str:
    """Letters and digits only, so that spacing, case and punctuation do not decide a comparison."""
    return re.sub(r"[\W_]+", "", text.casefold())


def check_shorter(text: str, source: str) -> None:
    if estimate(text) > estimate(source) * 3 // 4:
        raise Rejected("it is hardly shorter than its source")
    if len(text) > _LONGEST_COPY and plain(text) in plain(source):
        raise Rejected("it only repeats its source")


class Grounds:
    """What a model was shown, and what of that the person typed. It is prepared once for many checks."""

    def __init__(self, shown: str, typed: Sequence[str]) -> None:
        self._known = shown.lower().replace("\\", "/")
        self._person = plain(" ".join(typed))

    @cached_property
    def _everyone(self) -> str:
        return plain(self._known)

    def check(self, text: str) -> None:
        """Reject a quotation or a name that was not shown, and words put into the person's mouth."""
        prose = _CODE.sub(lambda code: re.sub("[\"']", " ", code[0]), text)
        for match in _QUOTE.finditer(prose):
            quote = match[1] or match[2]
            parts = [plain(part) for part in _ELLIPSIS.split(quote)]
            if _ATTRIBUTED.search(prose[max(0, match.start() - 80) : match.start()]):
                if not all(part in self._person for part in parts):
                    raise Rejected("it quotes words that the person did not type", quote)
            elif len(quote.encode()) >= _SHORTEST_QUOTE and not all(part in self._everyone for part in parts):
                raise Rejected("it quotes words that are not in the transcript", quote)
        if invented := [name for name in _names(text) if not _is_known(name.lower(), self._known)]:
            culprits = ", ".join(dict.fromkeys(invented))
            raise Rejected("it names a path or identifier that is not in the transcript", culprits)

    def sound_part(self, text: str) -> str:
        """`text` without the sentences that fail the check."""
        for sentence in sentences(text):
            try:
                self.check(sentence)
            except Rejected:
                text = re.sub(rf"{re.escape(sentence)} *", "", text, count=1)
        return text.strip()


def whole_sentences(pointed_at: str, passage: str) -> list[str]:
    """The sentences of `passage` that hold these words, so that no "never" can be cut off a rule."""
    wanted = plain(pointed_at)
    start = plain(passage).find(wanted)
    if not wanted or start < 0:
        return []
    found, at = [], 0
    for sentence in sentences(passage):
        size = len(plain(sentence))
        if at < start + len(wanted) and at + size > start:
            found.append(sentence)
        at += size
    return found


def _is_known(name: str, known: str) -> bool:
    if _PRODUCTS.fullmatch(name):
        return True
    if _FILE.search(name):
        literal = re.escape(name)  # With the name first, the search is as fast as one for a substring.
        return bool(re.search(rf"{literal}(?<![a-z0-9_]{literal})", known))
    return name.removesuffix("s") in known


def _names(text: str) -> Iterator[str]:
    for code in _CODE.findall(text):
        yield from (word for word in _WORD.findall(code) if len(word) > 3)
    for token in _TOKEN.findall(_ELLIPSIS.sub(" ", text)):
        yield from filter(_IDENTIFIER.search, _WORD.findall(token))
        yield from _paths(token.rstrip("./"))


def _paths(token: str) -> Iterator[str]:
    """`a/b.py` is one path, `a.py/b.py` two, and `read/write` none."""
    segments: list[str] = []
    for segment in token.lstrip("~./").split("/"):
        segments.append(segment)
        if _FILE.search(segment):
            yield "/".join(segments)
            segments = []
    if token.startswith(("/", "~/", "./")) and len(segments) > 1:
        yield "/".join(segments)
