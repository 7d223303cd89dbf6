"""Shell commands: what each is for, and how it ended.

An exit status alone misleads: `make test | tail` exits 0 whatever the tests did. So a status counts
only where the check decided it, and otherwise only the runner's own words make a failure.
"""

import re
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from memd.core.conversation.entries import Entry
from memd.core.extract.shell import Step, steps
from memd.core.text.clipping import short_paths
from memd.core.text.escaping import inert, one_line
from memd.core.text.paths import is_within


class Purpose(StrEnum):
    """What a command is for. One that does several things is for the first of them here."""

    PUBLISH = "publish"
    TEST = "test"
    LINT = "lint"
    BUILD = "build"
    OTHER = "other"
    CHORE = "chore"
    LOOK = "look"


_SHOWN_BYTES = 200
_SHORT_CHARS = 110
_STEP_CHARS = 60
_ENVELOPE_CHARS = 2_500
_HEAD, _TAIL = 3_000, 5_000
_SHORT_OUTPUT = 240
_LAST_LINES = 12

_LOOKING = re.compile(
    r"ls|cat|head|tail|grep|rg|find|fd|wc|sed|awk|echo|printf|pwd|which|tree|stat|file|nl|jq|diff|sleep|test"
    r"|true|sort|du|type|command|date|set|source|ps|pgrep|lsof|(?:get|select)-\w+"
)
_CHORES = re.compile(r"git|gh|glab|rm|mv|cp|mkdir|touch|tee|chmod|curl|p?kill|pip3?|brew|apt|apt-get|xargs")
_PUBLISHES = re.compile(
    r"git (?:commit|push|merge|rebase|reset|revert|stash|cherry-pick|tag)"
    r"|(?:gh|glab) (?:pr|mr|issue|release) (?:create|merge|edit|close|comment)"
)
_CHECKS = {
    Purpose.TEST: re.compile(
        r"\b(?:tests?|pytest|unittest|jest|vitest|rspec|phpunit|ctest|tox|nextest|mocha)\b"
    ),
    Purpose.LINT: re.compile(
        r"lint\b|\b(?:check|typecheck|ruff|mypy|pyright|clippy|vet|tsc|tsgo|rubocop|verify(?!-))\b"
    ),
    Purpose.BUILD: re.compile(
        r"\b(?:build|compile|make|cmake|ninja|gradlew?|mvn|xcodebuild|gcc|rustc|javac)\b"
    ),
}
_CHECKS_NOTHING = {"--help", "--version", "--collect-only", "--list", "-list", "add", "install", "pip"}
# What only starts the program that does the checking.
_LAUNCHER = re.compile(r"(?:\S+ exec|(?:uv|poetry|pipenv|pdm) run|python[\d.]*|npx|bunx|uvx|corepack) (?=.)")
# The shell or a task runner found nothing to run.
_NEVER_RAN = re.compile(
    r"command not found|: not found$|no matches found|no task \S+ found|Missing script|No rule to make target"
)
_FILTERS = ("-run", "-k", "-t", "--filter", "--grep", "-Dtest")
_PATH = re.compile(r"[\w./][\w.@-]*(?:/\S*|\.[a-z]{2,4}(?:::\S+)?)")
# These two only tidy a command for display. Hand edits name a command by what they leave.
_PRELUDE = re.compile(r"\A(?:cd \S+ ?(?:&&|;|\n)\s*|#[^\n]*\n\s*)+(?=\S)")
_PLUMBING = re.compile(r" 2>&1| 2>/dev/null| ?\| ?(?:head|tail)(?: -n)?(?: -?\d+)?(?= *(?:$|[;&|]))")

# What hosts add, and the echo of a script's own command.
_NOT_OUTPUT = re.compile(
    r"(?:Error: )?Exit code|(?:Command|Process) (?:exited|running)|\(no output"
    r"|\(Bash completed|Shell cwd|<|[>$] "
)
_DECORATION = re.compile(r"\x1b\[[0-9;]{0,20}m|^\[(?:INFO|[a-z][a-z:-]{1,30})\] |^ *\d+[\t→]", re.MULTILINE)
_PUBLISHED = re.compile(
    r"\[[^\]]{1,100} [0-9a-f]{7,12}\] |https://\S+/\d+$|[+* ]{0,2}(?:\w{7,40}\.{2,3}\w|\[new )"
    r"|Successfully"
)
_NOT_PUBLISHED = re.compile(r"CONFLICT|! \[|fatal:|error:")
# A runner's or compiler's own word for a failure; then lines that passing runs can print too.
_FAILURE = re.compile(
    r"(?:--- )?FAIL|not ok |panic:|\(fail\)|make.{0,9} \*\*\*|BUILD FAIL"
    r"|error\[\w+\]|\S{1,200} (?:- )?error TS\d"
)
_ERROR = re.compile(
    r"fatal:|[✗✕×✖] |E {3}|npm (?:ERR!|error)|\[ERROR\]|(?:ERROR|[Ee]rror)\b(?! Trace)"
    r"|[\w.]{0,60}(?:Error|Exception):|\S{1,200}[:(]\d+[:,]\d+\)?:? (?!warning|note)"
)
_TEST_FAILURE = re.compile(r"--- FAIL|FAILED |not ok |\(fail\)|FAIL +\S|.*\b[1-9]\d* fail")
_SOURCE_ERROR = re.compile(r"error\[\w+\]|\S{1,200}[:(]\d+[:,]\d+\b|Found [1-9]\d* error")
_TALLY = re.compile(
    r"\b\d{1,6} (?:tests? )?(?:fail|error|issue|problem|pass|example)|\b[Ff]ail\w{2,4}[=:] ?\d"
)
_SOME_FAILED = re.compile(
    r"(?<![\w.:=/-])(?<!: )[1-9]\d{0,5} (?:tests? )?(?:fail(?:ed|ing|ures?)?|errors?)\b(?![=:] ?\d)"
    r"|\b(?:[Ff]ail(?:ures|ed)|[Ee]rrors)[=:] ?[1-9]|^Test\w*(?: Suites)?: +[1-9]\d* failed"
)
_PASSED = re.compile(
    r"ok\s|PASS|OK\b|Success|All checks passed|BUILD SUCCESS|Finished|✓ built|test result: ok"
)
_DETAIL = re.compile(r"\w+\.\w{1,4}:\d+: |(?:Expected|Received|expected)\b")


class Check(Struct, frozen=True, gc=False):
    """One test, lint or build step, and how much of the project it takes in."""

    purpose: Purpose
    folder: str
    runner: tuple[str, ...]  # The words that name the program and its task.
    paths: tuple[str, ...]  # None at all: everything in the folder.
    only: str  # The pattern to which it narrows the tests.

    def covers(self, other: "Check") -> bool:
        """Whether running this tries again all that `other` tried."""
        if (self.folder, self.purpose) != (other.folder, other.purpose):
            return False
        # Linters differ in what they look for, and so do a project's named sets of tests.
        alike = self.runner == other.runner or (self.purpose is not Purpose.LINT and not other.is_whole)
        within = all(any(is_within(path, own) for own in self.paths) for path in other.paths or [self.folder])
        selected = not self.only or any(name in other.only for name in self.only.split("|"))
        return alike and (within or not self.paths) and selected

    @property
    def is_whole(self) -> bool:
        return not (self.paths or self.only)


class Command(Struct, frozen=True, gc=False):
    """A command line, as far as a summary needs to know it."""

    shown: str  # Without `cd`, pagers and redirections, so that near-duplicates are equal.
    brief: str  # The same, but without the message of a commit or the like.
    typed: str  # As it can be run again in `folder`; nothing if that is too long to show.
    folder: str
    purpose: Purpose
    checks: tuple[Check, ...]
    decisive: bool  # The exit status is that of the steps that give it its purpose.


@lru_cache(maxsize=256)
def read_command(text: str, folder: str = "") -> Command:
    known = [(step, purpose_of(step)) for step in steps(text, folder) if not step.piped]
    purpose = next((one for one in Purpose if any(own is one for _, own in known)), Purpose.LOOK)
    main = [step for step, own in known if own is purpose]
    checks = tuple(_check(step, own) for step, own in known if own in _CHECKS)
    typed = _PRELUDE.sub("", text.strip()[: 20 * _SHOWN_BYTES])
    shown = _PLUMBING.sub("", typed)
    if len(shown) > _SHORT_CHARS and checks:
        shown = " && ".join(step.text for step, own in known if own is purpose or own in _CHECKS)
    typed = inert(typed) if len(typed) <= _SHOWN_BYTES and typed.isprintable() else ""
    where, decisive = main[0].folder if main else folder, all(step.decisive for step in main)
    brief = shown
    if purpose is Purpose.PUBLISH and len(shown) > _SHORT_CHARS:
        told = (step for step, own in known if own is purpose or own in _CHECKS)
        brief = " && ".join(map(_briefly, told))
    shown, brief = one_line(shown, _SHOWN_BYTES), one_line(brief, _SHOWN_BYTES)
    return Command(shown, brief, typed, where, purpose, checks, decisive)


def _briefly(step: Step) -> str:
    """A long step of version control goes without its options, which hold its message."""
    if len(step.text) <= _STEP_CHARS or not action_of(step):
        return step.text
    options = (at for at, word in enumerate(step.words[2:], 2) if word.startswith("-"))
    return " ".join(step.words[: next(options, None)]) if step.words[1][:1] != "-" else action_of(step)


def purpose_of(step: Step) -> Purpose:
    if _LOOKING.fullmatch(step.program):
        return Purpose.LOOK
    if _CHORES.fullmatch(step.program):
        return Purpose.PUBLISH if action_of(step) else Purpose.CHORE
    runner = " ".join(_runner(step)) if _CHECKS_NOTHING.isdisjoint(step.words) else ""
    return next((purpose for purpose, names in _CHECKS.items() if names.search(runner)), Purpose.OTHER)


def action_of(step: Step) -> str:
    """What a step does to a repository or its host, such as "git commit". Nothing for any other step."""
    operands = step.operands[step.words[1:5:2].count("-c") :]
    spelt = " ".join([step.program, *operands[: 1 if step.program == "git" else 2]])
    only_lists = {"list", "show", "-l", "--list", "--dry-run"} & {*step.words} or step.words[1:] == ("tag",)
    return spelt if _PUBLISHES.fullmatch(spelt) and not only_lists else ""


def _runner(step: Step) -> tuple[str, ...]:
    """A folder called `test`, or a word in a quoted script, makes nothing a test."""
    names = [step.program]
    for before, word in zip(step.words[:8], step.words[1:], strict=False):
        if before == "--filter" and not names[1:]:  # It picks a workspace, and the task is still to come.
            continue
        if before in _FILTERS or (names[1:] and _PATH.fullmatch(word)):
            break
        if re.fullmatch(r"\w[\w:.-]*", name := word.rpartition("/")[2]) and "..." not in word:
            names.append(name)
    spelt = " ".join(names)
    while launcher := _LAUNCHER.match(spelt):
        spelt = spelt[launcher.end() :]
    first, *rest = spelt.split(" ")
    return (first, *(name for name in rest if name != "run"))[:4]


def _check(step: Step, purpose: Purpose) -> Check:
    words = [part for word in step.words[1:] for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    only = next((word for before, word in pairwise(words) if before in _FILTERS), "")
    names = [word.removesuffix("...").replace("::", "/") for word in words if _PATH.fullmatch(word)]
    paths = tuple(path for path in step.files(names) if path not in (step.folder, "."))
    return Check(purpose, step.folder, _runner(step), paths, only.strip("^$()"))


class Outcome(Struct, frozen=True, gc=False):
    """How a command ended, as far as its record shows."""

    command: Command
    failed: bool
    exit_code: int | None  # None if there is none, or if a pipe or a later step hid the command's own.
    verdict: str  # The lines of its output that say how it went.
    checks: tuple[Check, ...] = ()  # Those that this is the result of: not all, if one stopped the rest.

    @property
    def key(self) -> str:
        return f"command:{self.command.shown}"

    @property
    def subject(self) -> str:
        """Any step may be the one that failed, so none is then left out."""
        return short_paths(self.command.shown if self.failed else self.command.brief)

    @property
    def result(self) -> str:
        if self.failed:
            status = f"FAILED (exit {self.exit_code})" if self.exit_code else "FAILED"
        elif self.exit_code == 0:
            status = "exited 0"
        else:
            status = "printed" if self.verdict else "ran (exit status not shown)"
        return f"{status}: {self.verdict}" if self.verdict else status

    def __str__(self) -> str:
        return f"`{self.subject}` {self.result}"


def outcome(call: Entry, result: Entry, earlier: str = "") -> Outcome:
    """`earlier` is what the command printed before `result`, if it was polled."""
    command = read_command(call.subject, call.workdir or call.folder)
    code = result.exit_code if command.decisive else None
    if command.purpose is Purpose.LOOK:
        return Outcome(command, bool(code), code, "")
    lines = _lines(earlier + output_of(result))
    if command.checks:
        failed = bool(code) if code is not None else _shows_failure(lines)
        verdict = _errors(lines) if failed else _ending(lines, code)
    else:
        failed = bool(code) or (result.failed and command.decisive)
        verdict = _errors(lines) if failed else lines if sum(map(len, lines)) <= _SHORT_OUTPUT else []
    if command.purpose is Purpose.PUBLISH and not failed:
        # Beside a status of 0, an error is only something that a hook printed.
        verdict = [
            one for one in lines if _PUBLISHED.match(one) or (code != 0 and _NOT_PUBLISHED.match(one))
        ][:3]
    joined = " | ".join(one_line(short_paths(line), 170) for line in dict.fromkeys(verdict))
    checks = _failed_checks(command.checks, lines) if failed else command.checks
    return Outcome(command, failed, code, one_line(joined, 420), checks)


def output_of(result: Entry) -> str:
    """A result without the timings and ids that some hosts put before it."""
    at = result.text.find("\nOutput:", 0, _ENVELOPE_CHARS)
    return result.text[at + len("\nOutput:") :] if at > 0 and "Wall time" in result.text[:at] else result.text


def _lines(output: str) -> list[str]:
    if len(output) > _HEAD + _TAIL:
        # One failure among thousands of passes is in the middle.
        at = output.find("FAIL", _HEAD, -_TAIL)
        middle = output[max(output.rfind("\n", 0, at), at - 200) : at + 600] if at > 0 else ""
        output = f"{output[:_HEAD]}\n{middle}\n{output[-_TAIL:]}"
    lines = (line.strip()[:400] for line in _DECORATION.sub("", output).splitlines())
    return [line for line in lines if line.strip("|") and not _NOT_OUTPUT.match(line)]


def _tallies(lines: list[str]) -> list[str]:
    return list(filter(_TALLY.search, lines[-_LAST_LINES:]))[-3:]


def _shows_failure(lines: list[str]) -> bool:
    return any(map(_FAILURE.match, lines)) or any(map(_SOME_FAILED.search, _tallies(lines)))


def _failed_checks(checks: tuple[Check, ...], lines: list[str]) -> tuple[Check, ...]:
    """Of a command line's checks, the tests, the others or none, if the output shows which failed."""
    tests = tuple(check for check in checks if check.purpose is Purpose.TEST)
    if any(map(_TEST_FAILURE.match, lines)):
        return tests or checks
    if any(map(_NEVER_RAN.search, lines[:2])):
        return ()
    others = tuple(check for check in checks if check not in tests)
    return others if others and any(map(_SOURCE_ERROR.match, lines)) else checks


def is_error(line: str) -> bool:
    return bool(_FAILURE.match(line) or _ERROR.match(line))


def _errors(lines: list[str]) -> list[str]:
    """The first errors, the message beside the very first, and the counts."""
    errors = [line for line in lines if line != "FAIL" and is_error(line)]
    if not errors:
        return _tallies(lines) or lines[-2:]
    at = lines.index(errors[0])
    beside = (*lines[at + 1 : at + 3], *lines[max(at - 1, 0) : at])
    return [errors[0], *list(filter(_DETAIL.match, beside))[:1], *errors[1:3], *_tallies(lines)]


def _ending(lines: list[str], code: int | None) -> list[str]:
    """What a check that shows no failure said last. With no status to go by, its errors speak too."""
    said = _tallies(lines) or list(filter(_PASSED.match, lines[-_LAST_LINES:]))[-1:]
    if said or code == 0:
        return said
    return _errors(lines) if len(lines) <= 2 or any(map(_ERROR.match, lines)) else []
