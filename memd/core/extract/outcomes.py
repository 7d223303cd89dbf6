"""How a shell command ended.

An exit status alone misleads: `make test | tail` exits 0 whatever the tests did. So the output of
a test, lint or build run is read for its verdict as well.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from memd.core.entries import Entry
from memd.core.extract.calls import output_of
from memd.core.extract.commands import Command, read_command
from memd.core.extract.lines import one_line, short_paths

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
