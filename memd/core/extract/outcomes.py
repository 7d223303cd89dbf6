"""What a shell command was for and how it ended.

An exit status alone misleads: `make test | tail` exits 0 whatever the tests did. So the output of
a test, lint or build run is read for its verdict as well.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from memd.core.entries import Entry
from memd.core.extract.calls import output_of
from memd.core.extract.lines import inert, one_line, short_paths

_COMMAND_BYTES = 200
_HEAD, _TAIL = 3_000, 5_000
_SHORT_OUTPUT = 240

# What hosts add, and the echo of a script's own command.
_NOT_OUTPUT = (
    "Exit code",
    "Error: Exit code",
    "Command exited",
    "(no output",
    "(Bash completed",
    "<",
    "> ",
    "$ ",
)

_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_STEP = re.compile(r"&&|\|\||[;\n]")
_PRELUDE = re.compile(r"(?:cd \S+ ?(?:&&|;|\n)\s*|#[^\n]*\n\s*)+")
_PLUMBING = re.compile(r" 2>&1| 2>/dev/null| ?\| ?(?:head|tail)(?: -n)?(?: -?\d+)?(?= *(?:$|[;&|]))")
_LOOKING = frozenset(
    [
        "ls",
        "cat",
        "head",
        "tail",
        "grep",
        "rg",
        "find",
        "fd",
        "wc",
        "sed",
        "awk",
        "echo",
        "printf",
        "pwd",
        "which",
        "tree",
        "stat",
        "file",
        "cd",
        "nl",
        "jq",
        "diff",
        "sleep",
        "test",
        "[",
        "true",
        "sort",
        "du",
        "for",
        "do",
        "done",
        "if",
        "then",
        "fi",
        "else",
        "while",
        "export",
        "type",
        "command",
        "date",
    ]
)
_GIT_LOOKING = re.compile(
    r"git (?:-C \S+ |--no-pager )?(?:status|diff|log|show|branch|blame|grep|ls-|rev-|add)"
)
_CHORES = frozenset(
    [
        "git",
        "gh",
        "rm",
        "mv",
        "cp",
        "mkdir",
        "touch",
        "chmod",
        "curl",
        "kill",
        "pip",
        "brew",
        "apt",
        "apt-get",
    ]
)
_CHECKS = {
    "test": re.compile(
        r"\b(?:tests?|pytest|unittest|jest|vitest|rspec|phpunit|ctest|tox|nextest|mocha|e2e)\b"
    ),
    "lint": re.compile(
        r"lint\b|\b(?:check|typecheck|ruff|mypy|pyright|clippy|vet|tsc|tsgo|rubocop|verify)\b"
    ),
    "build": re.compile(r"\b(?:build|compile|make|cmake|ninja|gradlew?|mvn|xcodebuild|gcc|rustc|javac)\b"),
}
_TARGET = re.compile(r"(?<= )(?:[^\s/=-][^\s/]*/\S*|\S+\.[a-z]{2,4}\b\S*|(?:-run|-k|-t|--filter)[ =]\S+)")
_PUBLISHES = re.compile(
    r"\bgit (?:-C \S+ )?(?:commit|push|merge|rebase|checkout -b|switch -c"
    r"|reset|revert|stash|cherry-pick|tag)(?![\w-])"
    r"|\bgh (?:pr|issue|release) (?:create|merge|edit|close|comment)"
)
_PUBLISHED = re.compile(
    r"\[[^\]]{1,100} [0-9a-f]{7,12}\] |https://\S+/\d+$|.{0,150} -> |CONFLICT|Switched|Succ"
)
_FAILED = re.compile(
    r"(?:--- )?FAIL|not ok |panic:|fatal:|Traceback|[✗✕×✖] |\(fail\)|E {3}"
    r"|npm (?:ERR!|error)|make.{0,9} \*\*\*"
    r"|BUILD FAIL|\[ERROR\]|(?:ERROR|[Ee]rror)\b(?! Trace)|[\w.]{0,60}(?:Error|Exception):"
    r"|\d{1,3}\) |\S{1,200}[:(]\d+[:,]\d+\)?:? (?!warning|note)"
)
_TALLY = re.compile(
    r"\b(\d{1,6}) (?:tests? )?(fail|error|issue|problem|pass|example)"
    r"|\b(?:[Ff]ail(?:ures|ed)|[Ee]rrors)[=:] ?(\d{1,6})"
)
_PASSED = re.compile(
    r"ok\s|PASS|OK\b|Success|All checks passed|BUILD SUCCESS|Finished|✓ built|test result: ok"
)
_TASK_PREFIX = re.compile(r"\n\[(?:INFO|[a-z][a-z:-]{1,30})\] ")
_DETAIL = re.compile(r"\w+\.\w{1,4}:\d+: |(?:Expected|Received|expected)\b")


class Outcome(NamedTuple):
    command: str  # Without `cd`, pagers and redirections, so that near-duplicates are equal.
    purpose: str  # "test", "lint", "build", "publish", "look" or "other".
    failed: bool
    status: str
    verdict: str
    typed: str  # The command as it can be run again, or nothing if it is too long to show.

    @property
    def checks(self) -> bool:
        return self.purpose in _CHECKS

    @property
    def key(self) -> str:
        return f"command:{self.command}"

    def supersedes(self, earlier: "Outcome") -> bool:
        """Whether this run covers all that an earlier one did, so that the earlier result is stale."""
        if self.purpose != earlier.purpose:
            return (
                self.checks
                and not self.failed
                and (earlier.purpose == "build" or earlier.command in self.command)
            )
        if self.checks:
            return _targets(self.command) <= _targets(earlier.command)
        return self.command.split()[:2] == earlier.command.split()[:2]

    def __str__(self) -> str:
        return f"`{short_paths(self.command)}` {self.status}{': ' if self.verdict else ''}{self.verdict}"


@lru_cache(maxsize=512)  # The ledger and the digest both ask.
def outcome(command: str, result: Entry) -> Outcome:
    command = command.strip()[:2_000]
    if prelude := _PRELUDE.match(command):
        command = command[prelude.end() :] or command
    purpose, failed = _purpose(command), result.failed or bool(result.exit_code)
    verdict = ""
    if purpose != "look" or failed:
        verdict, reports_failure = _verdict(_lines(output_of(result)), purpose, failed)
        failed |= reports_failure
    shown = _PLUMBING.sub("", command)
    if purpose == "publish" and verdict and not failed:
        shown = shown.partition(" -m ")[0].partition(" --body")[0]  # The output repeats the message.
    status = _status(result, failed, piped="|" in command)
    typed = inert(command) if len(command) <= _COMMAND_BYTES and command.isprintable() else ""
    return Outcome(one_line(shown, _COMMAND_BYTES), purpose, failed, status, verdict, typed)


def _purpose(command: str) -> str:
    bare = _QUOTED.sub("''", command.partition("<<")[0])
    steps = [step.partition("|")[0].strip(" ()") for step in _STEP.split(bare)]
    doing = [
        s
        for s in steps
        if s and s.split()[0:1] and s.split()[0] not in _LOOKING and not _GIT_LOOKING.search(s)
    ]
    if _PUBLISHES.search(bare):
        return "publish"
    running = " ".join(word for s in doing if s.split()[0] not in _CHORES for word in _telling(s))
    found = (purpose for purpose, words in _CHECKS.items() if words.search(running))
    return next(found, "other" if doing else "look")


def _telling(step: str) -> list[str]:
    """The words that name a program and its task. A folder called `test` makes nothing a test."""
    words = [word for word in step.split() if "=" not in word and not word.startswith(("-", ">"))]
    return [word.rpartition("/")[2] for at, word in enumerate(words[:5]) if at < 2 or "/" not in word]


def _targets(command: str) -> set[str]:
    """The files, packages and test names to which a check is narrowed."""
    return set(_TARGET.findall(command.partition(" | ")[0])) - {"./...", "./"}


def _status(result: Entry, failed: bool, piped: bool) -> str:
    if failed:
        return f"FAILED (exit {result.exit_code})" if result.exit_code else "FAILED"
    return "OK (exit 0)" if result.exit_code == 0 and not piped else "ended"


def _lines(output: str) -> list[str]:
    if len(output) > _HEAD + _TAIL:
        # One failure among thousands of passes is in the middle.
        at = output.find("FAIL", _HEAD, -_TAIL)
        middle = output[max(output.rfind("\n", 0, at), at - 200) : at + 600] if at > 0 else ""
        output = f"{output[:_HEAD]}\n{middle}\n{output[-_TAIL:]}"
    if "\x1b" in output:
        output = re.sub(r"\x1b\[[0-9;]{0,20}m", "", output)
    if "] " in output:
        output = _TASK_PREFIX.sub("\n", output)
    lines = (line.strip()[:400] for line in output.splitlines())
    return [line for line in lines if line and not line.startswith(_NOT_OUTPUT)]


def _verdict(lines: list[str], purpose: str, failed: bool) -> tuple[str, bool]:
    """The lines that say how it went, and whether they report a failure."""
    if purpose == "publish" and not failed:
        return _joined([line for line in lines if _PUBLISHED.match(line)][:2]), False
    if purpose not in _CHECKS and not failed:
        return _joined(lines) if sum(map(len, lines)) <= _SHORT_OUTPUT else "", False
    errors = list(dict.fromkeys(filter(_FAILED.match, lines)))
    tallies = [line for line in lines[-12:] if _TALLY.search(line)][-2:]
    counted = (tally for line in tallies for tally in _TALLY.finditer(line))
    bad = any(int(tally[1] or tally[3]) and tally[2] not in ("pass", "example") for tally in counted)
    passes = [line for line in lines[-12:] if _PASSED.match(line)]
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
    detail = [line for line in (*lines[at + 1 : at + 3], *lines[max(at - 1, 0) : at]) if _DETAIL.match(line)]
    return [errors[0], *detail[:1], *errors[1:3]]


def _joined(lines: list[str]) -> str:
    return one_line(" | ".join(one_line(short_paths(line), 170) for line in dict.fromkeys(lines)), 420)
