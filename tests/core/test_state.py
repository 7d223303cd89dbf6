"""“Where the work stands” holds what the record shows, and nothing else."""

import re

from memd.core.conversation.entries import Job, JobKind, JobStatus, Kind, Origin, Stop, Todo, Tool
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.layout import write_summary
from tests.support.script import Script


def state(script, budget=12_000, cut=None):
    """The section, without its references."""
    conversation = script.conversation()
    text = write_summary(SummaryInput(conversation, "/app"), conversation.spans(cut), budget).text
    return re.sub(r" \[e\d+\]", "", text.partition("## Where the work stands")[2])


def test_the_open_request_is_all_that_was_typed_since_a_turn_ended():
    script = Script()
    script.person("Add the CSV export.")
    script.assistant("The CSV export is finished.", stop=Stop.ENDED)
    assert "Open request" not in state(script)
    script.person("Now speed up the login page.")
    script.work(4)
    script.person("btw, what time is it in Lima?")
    script.assistant("All done: it is noon there.", stop=Stop.CONTINUES)
    script.person("carry on")
    assert re.search(r"Open request.*login page.\n.*Lima\?\n.*carry on", state(script))
    assert "CSV" not in state(script)


def test_a_long_command_never_crowds_out_its_result():
    script = Script()
    script.person("Ship it.")
    message = "Explain the change at length. " * 20
    script.tool(Tool.SHELL, f"git add -A && git commit -m '{message}'", "[main 1a2b3c4] Explain", exit_code=0)
    script.tool(Tool.SHELL, f"pytest {'tests/unit/test_orders.py ' * 12}", "2 failed", exit_code=1)
    script.assistant("Two tests fail.", stop=Stop.ENDED)
    assert "`git commit` exited 0: [main 1a2b3c4]" in state(script)
    assert "FAILED (exit 1): 2 failed" in state(script, 400)


def test_what_a_hook_printed_is_not_the_result_of_a_commit_that_worked():
    script = Script()
    script.person("Ship it.")
    printed = "error: the mock server refused, as the test expects\n[main 1a2b3c4] Ship"
    script.tool(Tool.SHELL, "git commit -am Ship", printed, exit_code=0)
    script.assistant("It is committed.", stop=Stop.ENDED)
    assert "exited 0: [main 1a2b3c4] Ship" in state(script) and "mock server" not in state(script)


def test_a_failure_is_not_put_down_to_a_step_that_may_never_have_run():
    script = Script()
    script.person("Ship it.")
    script.tool(Tool.SHELL, f"git add dist && git commit -m '{'Ship. ' * 30}'", "error: ignored", exit_code=1)
    assert re.search("Version control: `git add dist.*FAILED", state(script))


def test_live_work_and_open_todos_outlast_many_turns():
    script = Script()
    script.person("Audit the services.")
    for id in "a71f", "b93c":
        script.tool(Tool.AGENT, f"Audit {id}", jobs=(Job(id, JobStatus.RUNNING, JobKind.SUBAGENT),))
    script.add(Origin.INJECTED, Kind.REPORT, "done", agent="a71f", jobs=(Job("a71f", JobStatus.ENDED),))
    script.tool(Tool.TODO, todos=[Todo("Rotate the keys", "pending", "1"), Todo("Report", "pending", "2")])
    script.tool(Tool.TODO, todos=[Todo("", "in_progress", "2")])
    for _ in range(80):
        script.assistant("That screen is fine.", stop=Stop.ENDED)
        script.person("Look at the next screen.")
    text = state(script, 600)
    assert "subagent b93c (Audit b93c)" in text and "a71f" not in text
    assert "as last written, 80 requests ago" in text and "in progress (#2): Report" in text
