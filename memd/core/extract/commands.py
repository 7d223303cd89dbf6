"""Shell commands: what each is for, which call a result belongs to, and how a command ended.

An exit status alone misleads: `make test | tail` exits 0 whatever the tests did. So the output of
a test, lint or build run is read for its verdict as well.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from memd.core.conversation.entries import Entry, Tool
from memd.core.text.clipping import short_paths
from memd.core.text.escaping import inert, one_line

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
_STILL_RUNNING = re.compile(r"running with (?:session|cell) ID (\w+)")
_HANDLE = re.compile(r"^(?:session|cell)_id: (\w+)$", re.MULTILINE)
_ENVELOPE_CHARS = 2_500
_HEAD, _TAIL = 3_000, 5_000
_SHORT_OUTPUT = 240
_LAST_LINES = 12

# What hosts add, and the echo of a script's own command.
_NOT_OUTPUT = re.compile(
    r"(?:Error: )?Exit code|Command exited|\(no output|\(Bash completed|Shell cwd|<|[>$] "
)
_DECORATION = re.compile(r"\x1b\[[0-9;]{0,20}m|^\[(?:INFO|[a-z][a-z:-]{1,30})\] ", re.MULTILINE)
_PUBLISHED = re.compile(
    r"\[[^\]]{1,100} [0-9a-f]{7,12}\] |https://\S+/\d+$|[+* ]{0,2}(?:\w{7,40}\.{2,3}\w|\[new )"
    r"|CONFLICT|Switched|Successfully"
)
_FAILED = re.compile(
    r"(?:--- )?FAIL|not ok |panic:|fatal:|Traceback|[✗✕×✖] |\(fail\)|E {3}|npm (?:ERR!|error)"
    r"|make.{0,9} \*\*\*|BUILD FAIL|\[ERROR\]|(?:ERROR|[Ee]rror)\b(?! Trace)|[\w.]{0,60}(?:Error|Exception):"
    r"|\S{1,200}[:(]\d+[:,]\d+\)?:? (?!warning|note)"
)
_TALLY = re.compile(
    r"\b(\d{1,6}) (?:tests? )?(fail|error|issue|problem|pass|example)"
    r"|\b(?:[Ff]ail(?:ures|ed)|[Ee]rrors)[=:] ?(\d{1,6})"
)
_PASSED = re.compile(
    r"ok\s|PASS|OK\b|Success|All checks passed|BUILD SUCCESS|Finished|✓ built|test result: ok"
)
_DETAIL = re.compile(r"\w+\.\w{1,4}:\d+: |(?:Expected|Received|expected)\b")
_SHOWS_A_TICKET = re.compile(r"(?:gh|glab) (?:issue|pr|mr) view")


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


class Calls:
    """A slow command returns a handle, and its outcome arrives as the result of a call that polls it."""

    def __init__(self) -> None:
        self._by_id: dict[str, Entry] = {}
        self._by_handle: dict[str, Entry] = {}

    def add(self, call: Entry) -> None:
        polled = _HANDLE.search(call.text, 0, 200) if call.tool is Tool.OTHER else None
        self._by_id[call.call] = self._by_handle.get(polled[1], call) if polled else call

    def behind(self, entry: Entry) -> Entry | None:
        return self._by_id.get(entry.call)

    def ended_by(self, result: Entry) -> Entry | None:
        """The call that this result completes; None if it is unknown or still running."""
        call = self.behind(result)
        if call is None or result.agent:
            return None
        if call.tool is Tool.SHELL and result.exit_code is None:
            envelope, divided, _ = result.text[:_ENVELOPE_CHARS].partition("\nOutput:")
            if divided and (running := _STILL_RUNNING.search(envelope)):
                self._by_handle[running[1]] = call
                return None
        return call


def output_of(result: Entry) -> str:
    """A result without the timings and ids that some hosts put before it."""
    at = result.text.find("\nOutput:", 0, _ENVELOPE_CHARS)
    return result.text[at + len("\nOutput:") :] if at > 0 and "Wall time" in result.text[:at] else result.text


class Outcome(NamedTuple):
    command: Command
    failed: bool
    status: str
    verdict: str

    @property
    def key(self) -> str:
        return f"command:{self.command.shown}"

    def __str__(self) -> str:
        return (
            f"`{short_paths(self.command.shown)}` {self.status}{': ' if self.verdict else ''}{self.verdict}"
        )


@lru_cache(maxsize=512)  # The ledger and the digest both ask.
def outcome(text: str, result: Entry) -> Outcome:
    command, failed = read_command(text), result.failed or bool(result.exit_code)
    verdict = ""
    if failed or command.checks:
        verdict, failed = _verdict(_lines(output_of(result)), failed)
    elif command.purpose != "look":
        verdict = _said(command, _lines(output_of(result)))
    if failed:
        status = f"FAILED (exit {result.exit_code})" if result.exit_code else "FAILED"
    else:
        status = "OK (exit 0)" if result.exit_code == 0 and "|" not in text else "ended"
    return Outcome(command, failed, status, verdict)


def _lines(output: str) -> list[str]:
    if len(output) > _HEAD + _TAIL:
        # One failure among thousands of passes is in the middle.
        at = output.find("FAIL", _HEAD, -_TAIL)
        middle = output[max(output.rfind("\n", 0, at), at - 200) : at + 600] if at > 0 else ""
        output = f"{output[:_HEAD]}\n{middle}\n{output[-_TAIL:]}"
    lines = (line.strip()[:400] for line in _DECORATION.sub("", output).splitlines())
    return [line for line in lines if line and not _NOT_OUTPUT.match(line)]


def _said(command: Command, lines: list[str]) -> str:
    """What is worth keeping of the output of a command that worked and checks nothing."""
    if command.purpose == "publish":
        return _joined([line for line in lines if _PUBLISHED.match(line)][:2])
    short = sum(map(len, lines)) <= _SHORT_OUTPUT
    return _joined(lines[:_LAST_LINES]) if short or _SHOWS_A_TICKET.match(command.shown) else ""


def _verdict(lines: list[str], failed: bool) -> tuple[str, bool]:
    """The lines that say how it went, and whether it failed."""
    errors = list(dict.fromkeys(filter(_FAILED.match, lines)))
    tallies = [line for line in lines[-_LAST_LINES:] if _TALLY.search(line)][-3:]
    counted = (tally for line in tallies for tally in _TALLY.finditer(line))
    bad = any(int(tally[1] or tally[3]) and tally[2] not in ("pass", "example") for tally in counted)
    passes = [line for line in lines[-_LAST_LINES:] if _PASSED.match(line)]
    # Passing tests may log errors; only a runner's own word counts against a run that says it passed.
    if failed or bad or any("FAIL" in line[:12] for line in errors) or (errors and not (tallies or passes)):
        return _joined([*_with_detail(errors, lines), *tallies] or lines[-2:]), True
    return _joined(tallies or passes[-1:] or [line for line in lines[-1:] if len(line) > 3]), False


def _with_detail(errors: list[str], lines: list[str]) -> list[str]:
    """The first errors, and the message beside the very first."""
    errors = [line for line in errors if line != "FAIL" and not line.startswith("Traceback")]
    if not errors:
        return []
    at = lines.index(errors[0])
    beside = (*lines[at + 1 : at + 3], *lines[max(at - 1, 0) : at])
    return [errors[0], *list(filter(_DETAIL.match, beside))[:1], *errors[1:3]]


def _joined(lines: list[str]) -> str:
    return one_line(" | ".join(one_line(short_paths(line), 170) for line in dict.fromkeys(lines)), 420)
