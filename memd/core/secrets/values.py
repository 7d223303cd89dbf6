"""Telling a secret value from a stand-in, from code and from prose."""

import re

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
