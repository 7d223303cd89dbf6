"""What a shell command is for, and how much a run of it covers."""

import re
from typing import Literal, NamedTuple

from memd.core.extract.lines import inert, one_line

Purpose = Literal["test", "lint", "build", "publish", "look", "other"]

_MOST_CHARS = 4_000
_SHOWN_BYTES = 200
_SHORT_CHARS = 110

_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_STEP = re.compile(r"(?:[^&|;\n]|>&|(?<=>)&|\|(?!\|))++")
_PRELUDE = re.compile(r"(?:cd \S+ ?(?:&&|;|\n)\s*|#[^\n]*\n\s*)+")
_PLUMBING = re.compile(r" 2>&1| 2>/dev/null| ?\| ?(?:head|tail)(?: -n)?(?: -?\d+)?(?= *(?:$|[;&|]))")
_LOOKING = re.compile(
    r"(?:ls|cat|head|tail|grep|rg|find|fd|wc|sed|awk|echo|printf|pwd|which|tree|stat|file|cd|nl|jq|diff|sleep"
    r"|test|\[|true|sort|du|for|do|done|if|then|fi|else|while|export|type|command|date|#)(?:\s|$)"
    r"|(?:\w+ )?git (?:-C \S+ |--no-pager )?(?:status|diff|log|show|branch|blame|grep|ls-|rev-|add)"
)
_CHORE = re.compile(r"(?:git|gh|rm|mv|cp|mkdir|touch|chmod|curl|kill|pip|brew|apt|apt-get)\s")
_PUBLISHES = re.compile(
    r"\bgit (?:-C \S+ )?(?:commit|push|merge|rebase|checkout -b|switch -c|reset|revert|stash|cherry-pick|tag)"
    r"(?![\w-])|\bgh (?:pr|issue|release) (?:create|merge|edit|close|comment)"
)
_CHECKS: dict[Purpose, re.Pattern[str]] = {
    "test": re.compile(r"\b(?:tests?|pytest|unittest|jest|vitest|rspec|phpunit|ctest|tox|nextest|mocha)\b"),
    "lint": re.compile(
        r"lint\b|\b(?:check|typecheck|ruff|mypy|pyright|clippy|vet|tsc|tsgo|rubocop|verify)\b"
    ),
    "build": re.compile(r"\b(?:build|compile|make|cmake|ninja|gradlew?|mvn|xcodebuild|gcc|rustc|javac)\b"),
}
_FILTER = re.compile(r" (?:-run|-k|-t|--filter|--grep|-Dtest)[ =](\"[^\"]*\"|'[^']*'|\S+)")
_PATH = re.compile(r"[\w.][\w.@-]*(?:/\S*|\.[a-z]{2,4}(?:::\S+)?)")


class _Check(NamedTuple):
    purpose: Purpose
    paths: tuple[str, ...]  # None at all: the whole project.
    only: str  # The pattern to which it narrows the tests.

    def covers(self, other: "_Check") -> bool:
        if self.purpose != other.purpose:
            return False
        if self.only and self.only == other.only:
            return True
        within = bool(other.paths) and all(path.startswith(self.paths) for path in other.paths)
        return (within or not self.paths) and not self.only


class Command(NamedTuple):
    shown: str  # Without `cd`, pagers and redirections, so that near-duplicates are equal.
    typed: str  # As it can be run again; nothing if that is too long to show.
    purpose: Purpose
    steps: tuple[_Check, ...]

    @property
    def checks(self) -> bool:
        return self.purpose in _CHECKS

    @property
    def runs_something(self) -> bool:
        """A script or a server is worth knowing how to start. An `rm` is not."""
        return self.purpose == "other" and not _CHORE.match(self.shown)

    def repeats(self, earlier: "Command") -> bool:
        """Whether running this tries again what an earlier command was for."""
        if not earlier.checks:
            return self.shown.split()[:2] == earlier.shown.split()[:2]
        if earlier.purpose == "build" and self.purpose == "test":
            return True
        wanted = [check for check in earlier.steps if check.purpose == earlier.purpose]
        return all(any(check.covers(other) for check in self.steps) for other in wanted)


def read_command(text: str) -> Command:
    text = text.strip()[:_MOST_CHARS]
    if prelude := _PRELUDE.match(text):
        text = text[prelude.end() :] or text
    # Quoted text is blanked, at its own length, so that nothing in it splits or names a step.
    bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text.partition("<<")[0])
    steps = [
        (step[0].strip(" ()\\"), text[step.start() : step.end()].strip()) for step in _STEP.finditer(bare)
    ]
    doing = [(blanked, step) for blanked, step in steps if blanked and not _LOOKING.match(blanked)]
    checks = tuple(filter(None, (_check(blanked, step) for blanked, step in doing)))
    purposes: list[Purpose] = [purpose for purpose in _CHECKS if any(c.purpose == purpose for c in checks)]
    purpose = (
        "publish" if _PUBLISHES.search(bare) else purposes[0] if purposes else "other" if doing else "look"
    )
    shown = _PLUMBING.sub("", text)
    if len(shown) > _SHORT_CHARS and checks:
        shown = " && ".join(_PLUMBING.sub("", step).partition(" | ")[0] for _, step in doing)
    typed = inert(text) if len(text) <= _SHOWN_BYTES and text.isprintable() else ""
    return Command(one_line(shown, _SHOWN_BYTES), typed, purpose, checks)


def _check(blanked: str, step: str) -> _Check | None:
    words = [word for word in blanked.partition("|")[0].split() if "=" not in word and ">" not in word]
    words = [word for word in words if not word.startswith("-")]
    # Only the words that name a program and its task count: a folder called `test` makes nothing a test.
    telling = " ".join(
        word.rpartition("/")[2] for at, word in enumerate(words[:5]) if at < 2 or "/" not in word
    )
    purpose = next((purpose for purpose, names in _CHECKS.items() if names.search(telling)), None)
    if purpose is None or _CHORE.match(blanked):
        return None
    paths = (
        word.removeprefix("./").removesuffix("...").rstrip("/") for word in words[1:] if _PATH.fullmatch(word)
    )
    only = _FILTER.search(step)
    return _Check(purpose, tuple(filter(None, paths)), only[1] if only else "")
