"""Secrets known by what stands before them, and telling such a value from a stand-in, code or prose."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

MASK = "[secret]"

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_REFERENCE = re.compile(
    r"""\$[{(] | \$(?:[A-Z_][A-Z_\d]*|[a-z_]+|\d)(?:$|[/:.]) | %[(\w]\w*%?$ | %[sv]\W | \#\{  # A variable
    | [<\[{(*.…\\] | .{0,200}(?:\$\{|\{\{|\*\*\*|\[secret\]|\.\.\.$|…$)             # A template, or left out
    | [~.]?/[a-z_.-]+/ | [a-z]+:// | -[a-z-]*$                                      # A path, URL or flag
    """,
    re.VERBOSE,
)
_STAND_IN = re.compile(
    """a|access|an|any|api|auth|bad|bar|bearer|bool|boolean|bytes|change|credentials|changeme|client|db|dummy
    |empty|enter|example|fake|false|foo|goes|here|hidden|insert|int|invalid|is|key|masked|me|missing|mock
    |my|new|nil|no|none|not|null|number|of|old|optional|pass|passphrase|passwd|password|pw|pwd|refresh
    |replace|required|sample|secret|set|some|str|string|test|text|the|todo|token|true
    |undefined|unknown|user|valid|value|varchar|with|wrong|x+|yes""",
    re.VERBOSE,
)
_NAME_IN_CODE = re.compile(
    r"""[&*!]? (?: [A-Za-z_]\w* (?: (?:\??\.|->|::) [A-Za-z_]\w* )+ !?
                 | _?[a-z]+ (?: _[a-z]+ | [A-Z][a-z]{2,} )+ | [A-Z]+ (?: _[A-Z]+ )+ )""",
    re.VERBOSE,
)
_TYPE = re.compile(
    r"(?:\w+\.){0,4}[A-Z]\w{0,30}(?:(?:Private|Public|Secret|Api)Key|Secret|Token)(?:Types?|Str)?"
)
Judge = Callable[[re.Match[str]], bool]


def words(name: str) -> list[str]:
    """The parts of a name in any naming style, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def is_reference(value: str) -> bool:
    """Whether a value points elsewhere, as `$TOKEN`, `<password>` and `/run/secrets/db` do."""
    return bool(_REFERENCE.match(value))


def is_literal(value: str) -> bool:
    """Whether a value stands for itself: it is no reference, and no stand-in such as `your-api-key`."""
    if len(value) < 3 or len(set(value)) == 1 or is_reference(value):
        return False
    parts = words(value)
    if parts and all(map(_STAND_IN.fullmatch, parts)):
        return False
    return {"your", "redacted", "placeholder"}.isdisjoint(parts)


def is_code(value: str) -> bool:
    """Whether an unquoted value reads as a name in a program, such as `self.token` or `hashedPassword`."""
    if _TYPE.fullmatch(value):
        return True
    return bool(_NAME_IN_CODE.fullmatch(value)) and sum(map(str.isdigit, value)) < 4


def is_random(value: str) -> bool:
    """Whether a value looks generated: one piece, with digits among letters or a case that keeps changing."""
    if len(value) < 8 or " " in value or value.replace(".", "").isdigit() or not value.isascii():
        return False
    is_solid = len(value) >= 20 and value.isalpha() and len(words(value)) == 1
    return is_solid or any(map(str.isdigit, value)) or sum(len(word) < 3 for word in words(value)) > 4


def is_unlike_a_word(value: str) -> bool:
    """Whether a value has the digits or symbols that people put in passwords."""
    return len(value) >= 5 and bool(re.search(r"\d|\w[!@#$%^&+]\w", value)) and not is_code(value)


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


def after_clues(text: str, folded: str) -> Iterator[tuple[int, int]]:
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


_QUOTE = r"""(?:\\{0,3}["'`])"""  # Escaped, perhaps twice, inside JSON.

_NAME_BACKWARDS = re.compile(r"[\w.-]*", re.ASCII)
_VARIANT = r"(?:_(?:\d|prod|production|staging|dev|live|test|value))?$"
_PASSWORD_NAME = re.compile(rf"(?:pass_?(?:word|wd|phrase|code)|(?:^|_)pass|pwd){_VARIANT}")
_KEY_NAME = re.compile(
    rf"""(?: secret | (?<!page_)(?<!next_)(?<!sync_)(?<!continuation_)(?<!public_key_)token
    | credentials? | (?:^|_)auth
    | (?: api | access | secret | private | signing | encryption | master | license | account | app | auth
        | client | subscription | service | role | admin )_?key(?:_base|_data)?
    ){_VARIANT}""",
    re.VERBOSE,
)


@_clue(
    ("pass", "pwd", "secret", "token", "key", "auth", "credential"),
    rf"""(?<!\[) (?P<name> [\w-]{{3,24}}+ ) (?<!tokens) (?: {_QUOTE}\]? | \*\* )?
    (?P<sign>
        (?: :\ ?&?str(?:ing)? | \ string )\ =[ ]  # After a type.
      | [ \t]{{0,20}} (?: := | => | =(?!=) | :(?!:) ) (?:\*\*)? [ \t]{{0,20}}
      | (?: (?<=password) | (?<=[-_]token) | (?<=[-_]key) | (?<=[-_]secret) ) [> ] | (?-i:(?<=[A-Z]["'])) ,[ ]
    )
    (?: b?(?P<quote>{_QUOTE}) )?
    (?P<value> (?(quote)
        (?: (?!(?P=quote)) (?:\\["']|[^\n]) ){{1,4096}}+ (?=(?P=quote))
      | (?: [^\s"'`\\,;&()<>\[\]{{}}\x80-\U0010ffff] | &(?![\w-]{{1,40}}=|&) )++
    ))
    (?= (?P<call> [(\[{{] | <\w ) | (?P<last> [ \t]{{0,20}} (?: \r?\n | \\n | \# | $ ) ) | )""",
)
def _assignment(found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - 40) : found.start()]
    written = _NAME_BACKWARDS.findall(before[::-1])[0][::-1] + found["name"]
    name = "_".join(words(written))
    if _PASSWORD_NAME.search(name):
        judge = _is_password
    elif _KEY_NAME.search(name):
        judge = _is_key
    elif name.endswith("key") and (written.isupper() or before.endswith(("?", "&"))):
        return found["value"].isalnum() and len(found["value"]) >= 16 and _is_generated(found)
    else:
        return False
    if found["sign"] in (" ", ", ") and not written.startswith("--"):
        # With no sign, as in `.netrc`, SQL or `setenv("NAME", "value")`, the value has to speak for itself.
        is_whole = found["quote"] or (found["last"] is not None and found["sign"] == " ")
        return bool(is_whole) and _is_generated(found)
    is_variable = written.isupper() and found["sign"] == "="
    reads_as_code = found["call"] or (is_code(found["value"]) and not is_variable)
    return is_literal(found["value"]) and bool(found["quote"] or not reads_as_code) and judge(written, found)


def _is_password(name: str, found: re.Match[str]) -> bool:
    value, sign = found["value"], found["sign"]
    if name.lower() in ("pass", "pwd"):  # More often a test's verdict or a folder.
        return is_unlike_a_word(value) and not re.search(r"[ /]|^Test", value)
    if found["quote"]:
        return not (" " in value and "password" in value.lower())  # That would be a label or a message.
    is_setting = sign in ("=", " ", ">") or (found["last"] is not None and not value.istitle())
    return is_setting or is_unlike_a_word(value)


def _is_key(name: str, found: re.Match[str]) -> bool:
    value = found["value"]
    if is_random(value):
        return True
    # People make up their own signing secrets. Keys and tokens are issued, so one made of words is a dummy.
    is_set = found["quote"] or name.isupper() or found["last"] is not None
    is_own = "secret" in name.lower() or (name.isupper() and found["sign"] == "=")
    return bool(is_set) and is_own and len(value) >= 8 and " " not in value and not value.isupper()


def _is_generated(found: re.Match[str]) -> bool:
    value = found["value"]
    return is_random(value) and is_literal(value) and not is_code(value)


_SAID = r"""(?P<quote>["'`“「])? (?P<value> [!\#-&(-+\--_a-~]+ (?<![.;:)?]) )"""


@_clue(
    ("pass", "密码", "口令"),
    rf"""(?: pass(?:word|phrase|code) (?:\ (?:for|of|to|on) (?:\ [\w.@-]{{1,40}}){{1,4}}? )?
             (?: \ (?:is\ now|is|was|to) [:\ ]\ ? | ： )
           | (?:密码|口令) \ ? (?: [是为：:=\ ] | 改[成为] | 设置?[为成] ) [：:\ ]{{0,2}}
         ) {_SAID}""",
)
def _spoken_password(found: re.Match[str]) -> bool:
    """In "the password is X", X is far more often "wrong" than a password."""
    value = found["value"]
    return is_literal(value) and bool((found["quote"] and not is_code(value)) or is_unlike_a_word(value))


@_clue(
    ("secret", "token", "key", "密钥", "令牌"),
    rf"""(?: secret | token | (?<=api.)key | (?<=access\ )key | (?<=secret\ )key | 密钥 | 令牌 )
    (?: \ is:?\  | \ ?[是为：][：\ ]? | (?<![a-z]):\ ? | \ (?=[a-z\d]{{24}}) )
    {_SAID}""",
)
def _spoken_key(found: re.Match[str]) -> bool:
    return len(found["value"]) >= 12 and _is_generated(found)


@_clue(
    ("auth", "bearer"),
    rf"""(?: authorization {_QUOTE}? \]? \ ?[:=,]\ ? {_QUOTE}?
             (?: (?P<scheme>basic|bearer|token|bot|apikey)\  )?
           | bearer\  )
    (?!x-) (?P<value> [\w.~+/=-]++ )""",
)
def _authorization(found: re.Match[str]) -> bool:
    value = found["value"]
    return _is_generated(found) or (bool(found["scheme"]) and len(value) >= 12 and is_literal(value))


_CRUMB = r"""[^\s"'`\\;]++"""


@_clue(
    ("cookie",),
    rf"""cookie {_QUOTE}? [:\ ]\ ? {_QUOTE}? [\w.-]{{1,60}} =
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
    return _is_generated(found)


_ARGUMENTS = r"\ [^\n|;&]{0,160}?(?<=\ )"


@_clue(
    ("mysql", "pass", " login ", "redis-cli", "curl ", "identified by"),
    rf"""(?-i: mysql[a-z]{{0,5}} {_ARGUMENTS} -p | (?<=ssh)pass\ -p\ ? | \ login {_ARGUMENTS} -p[ ]
             | redis-cli {_ARGUMENTS} -a\  | curl {_ARGUMENTS} (?:-u|--user)[\ =]? ["']?[\w.@-]{{1,80}}:
             | (?i:identified\ by\ )(?=')
         ) ["']? (?P<value> [^\s"'`\\]++ )""",
)
def _password_in_command(found: re.Match[str]) -> bool:
    return is_literal(found["value"])
