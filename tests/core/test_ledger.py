"""Commands and their outcomes, as the ledger keeps them."""

import pytest

from memd.core.conversation.entries import Tool
from memd.core.extract.shell import steps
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


@pytest.mark.parametrize(
    ("first", "output", "later", "cleared"),
    [
        ("pytest", "1 failed", "uv run python -m pytest -q", True),
        ("npm test", "1 failing", "npm run test", True),
        ("go vet ./...", "a.go:1:2: unused", "mise exec -- go vet ./...", True),
        ("npm --prefix web test", "1 failing", "cd web && npm test", True),
        ("D=web; cd $D && npm test", "1 failing", "bash -c 'cd web && npm test'", True),
        ("make -C web test", "1 failed", "make test", False),
        ("pnpm --filter web test", "1 failed", "pnpm --filter api test", False),
        ("ruff check && pytest", "All checks passed!\n1 failed", "pytest", True),
        ("ruff check && pytest", "a.py:1:1: F401 unused", "pytest", False),
        ("ruff check && pytest", "a.py:1:1: F401 unused", "ruff check", True),
        ("pytest", "1 failed", "go test", False),
    ],
)
def test_a_check_is_known_by_its_program_and_folder_however_it_is_started(first, output, later, cleared):
    ledger = ledger_of((first, output, 1), (later, "", 0))
    assert any(run.outcome.failed for run in ledger.runs.checks) is not cleared


def test_a_program_that_was_not_found_checked_nothing():
    ledger = ledger_of(("pytest", "1 failed", 1), ("pytest", "sh: pytest: command not found", 127))
    assert [run.outcome.verdict for run in ledger.runs.checks] == ["1 failed"]


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("git commit -m one", "git add -u && git commit -m two"),
        ("git commit -m one && git push", "git push -u origin main"),
        ("git merge main", "git commit --no-edit"),
    ],
)
def test_a_step_of_version_control_fails_only_until_it_is_answered(failed, later):
    actions = ledger_of((failed, "error: no", 1), (later, "", 0), ("git -C . tag", "v1", 0)).runs.actions
    assert [run.outcome.command.shown for run in actions.values()] == [later]


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("cat > a.py <<'END'\necho > b.py\nEND", {"a.py": "written"}),
        ("cd src && sed -i 's/a/b/' a.py", {"src/a.py": "edited"}),
        ("OUT=docs; echo hi | tee $OUT/a.md > $UNKNOWN", {"docs/a.md": "written"}),
        ("git -C web mv a.js b.js", {"web/a.js": "deleted", "web/b.js": "written"}),
        (
            "python3 - <<'END'\np = 'a.py'\ns = open(p).read()\nopen(p, 'w').write(s)\nEND",
            {"a.py": "written"},
        ),
        ("""python -c "from pathlib import Path; Path('a.py').write_text('')" """, {"a.py": "written"}),
        ("python3 - <<'END'\np = 'a.py'\np = pick()\nopen(p, 'w')\nprint(open('b.py').read())\nEND", {}),
        ("pytest > log.txt; echo 'a > b' 2>/dev/null", {}),
    ],
)
def test_files_that_the_shell_writes_are_changed(command, changed):
    files = ledger_of((command, "", 0)).files.changed
    assert {path: file.change for path, file in files.items()} == changed


def test_removing_a_folder_removes_the_files_in_it():
    files = ledger_of(("echo > old/a.py", "", 0), ("rm -r old", "", 0)).files.changed
    assert files["old/a.py"].change == "deleted"


def test_a_long_command_is_read_to_its_end_and_a_run_of_stray_operators_spoils_nothing_before_it():
    text = "a line of the file that is being written\n" * 900
    assert steps(f"cat > notes.txt <<'EOF'\n{text}EOF\nmake test", "/app")[-1].words == ("make", "test")
    assert steps("make test\n" + "<" * 30_000, "/app")[0].words == ("make", "test")
