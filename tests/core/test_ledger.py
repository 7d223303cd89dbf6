"""Commands and their outcomes, as the ledger keeps them."""

import pytest

from memd.core.conversation.entries import Tool
from tests.support.script import Script


def ledger_of(*runs):
    script = Script()
    for command, output, code in runs:
        script.tool(Tool.SHELL, command, output, exit_code=code)
    return script.conversation().ledger


@pytest.mark.parametrize(
    ("command", "output", "failed", "verdict"),
    [
        ("pytest | tail", "E   assert 1 == 2\n=== 1 failed, 3 passed ===", True, "assert 1 == 2"),
        ("pytest | tail", "ERROR could not connect\n=== 4 passed ===", False, "4 passed"),
        ("bun test | tail", " 55 pass\n 0 fail", False, "55 pass | 0 fail"),
        ("go test ./... | cat", "ok a\n" * 900 + "--- FAIL: TestX\n" + "ok b\n" * 1500, True, "TestX"),
        ("cargo build | head", "error[E0308]: mismatched types", True, "E0308"),
        ("cargo test | tail", "test result: ok. 7 passed; 0 failed", False, "7 passed"),
        ("npx tsc | head", "\x1b[31msrc/a.ts(3,1): error TS2304: no x\x1b[0m", True, "TS2304: no x"),
        ("mvn verify | tail", "Tests run: 9, Failures: 2\n[INFO] BUILD FAILURE", True, "Failures: 2"),
        ("git commit -m 'Fix failing test'", "[main 1a2b3c4] Fix failing test", False, "1a2b3c4"),
    ],
)
def test_the_verdict_comes_from_the_output_when_a_pipe_hides_the_status(command, output, failed, verdict):
    (run,) = ledger_of((command, output, 0)).runs.commands.values()
    assert run.outcome.failed is failed
    assert verdict in run.outcome.verdict


def test_looking_around_is_no_run_and_no_failure():
    ledger = ledger_of(("grep -r FAIL tests/", "", 1), ("cat test.log", "FAIL", 0), ("git diff test", "", 0))
    assert not ledger.runs.commands


@pytest.mark.parametrize(
    ("later", "cleared"),
    [
        ("cd . && pytest tests/a.py 2>&1", True),
        ("make test", True),
        ("echo 'a; b' && ruff check && CI=1 pytest -x tests/ | grep -v ok", True),
        ("pytest tests/b.py", False),
        ("pytest tests/a.py -k one", False),
        ("ruff check", False),
    ],
)
def test_a_failure_is_open_until_a_run_that_covers_it(later, cleared):
    ledger = ledger_of(("pytest tests/a.py", "1 failed", 1), (later, "2 passed", 0))
    assert any(run.outcome.failed for run in ledger.runs.checks) is not cleared


def test_an_edit_that_failed_is_not_reported_as_made():
    script = Script()
    script.tool(Tool.EDIT, paths=["/app/a.py"], failed=True)
    script.tool(Tool.EDIT, paths=["/app/b.py"])
    changed = script.conversation().ledger.files.changed
    assert [file.change for file in changed.values()] == ["edit attempted", "edited"]
