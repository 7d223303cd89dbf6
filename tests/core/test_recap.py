"""What a later session is told of where this one stopped."""

from memd.core.briefing.recap import recap_of
from memd.core.conversation.entries import Tool
from memd.core.summary.inputs import SummaryInput
from tests.support.script import Script

FIRST = "The export drops rows whose currency column is empty; please repair the writer."
SECOND = "Totals in the monthly report round half a cent downwards; please repair that."


def told(script):
    return recap_of(SummaryInput(script.conversation(), "/app")).lengths[-1]


def repair(script, request, path, closing):
    script.person(request)
    script.tool(Tool.EDIT, paths=[path])
    script.assistant(closing)


def test_finished_requests_before_the_last_work_are_left_out():
    script = Script()
    repair(script, FIRST, "/app/export.py", "Empty currencies are kept.")
    repair(script, SECOND, "/app/report.py", "Totals round to even.")
    assert told(script) == (
        f"Last message — Person: {SECOND}",
        "The agent's last message: Totals round to even.",
        "Files changed, latest first: report.py, export.py",
    )


def test_past_small_talk_the_last_work_is_told_with_its_answer_and_its_commit():
    script = Script()
    repair(script, FIRST, "/app/export.py", "Empty currencies are kept.")
    script.person("commit")
    script.tool(Tool.SHELL, "git commit -am 'Keep rows'", "[main 1a2b3c4] Keep rows", exit_code=0)
    script.assistant("Committed.")
    script.person("thanks")
    script.assistant("Any time.")
    *exchanges, commit, _ = told(script)
    assert exchanges == [
        f"Earlier — Person: {FIRST}",
        "What the agent answered then: Empty currencies are kept.",
        "Earlier — Person: commit",
        "What the agent answered then: Committed.",
        "Last message — Person: thanks",
        "The agent's last message: Any time.",
    ]
    assert commit.startswith("Version control (edits since: 0)") and "1a2b3c4" in commit


def test_work_is_never_told_without_the_turns_that_may_have_undone_it():
    script = Script()
    repair(script, FIRST, "/app/export.py", "Empty currencies are kept. Shall I commit?")
    for words in "roll it back", "ok", "hm", "fine", "thanks":
        script.person(words)
        script.assistant("Done.")
        text = "\n".join(told(script))
        assert "roll it back" in text or "currencies" not in text
    assert "currencies" not in text


def test_a_question_put_in_along_the_way_has_its_own_reply_and_does_not_displace_the_request():
    script = Script()
    script.person(FIRST)
    script.work(2)
    script.person("Is the file UTF-8?")
    script.assistant("Yes, with a byte-order mark.")
    script.tool(Tool.EDIT, paths=["/app/export.py"])
    script.assistant("Empty currencies are kept.")
    assert told(script)[:4] == (
        f"In the last turn — Person: {FIRST}",
        "Last message — Person: Is the file UTF-8?",
        "The agent's reply: Yes, with a byte-order mark.",
        "The agent's last message: Empty currencies are kept.",
    )


def test_a_last_call_that_never_ran_is_not_said_to_have_failed():
    script = Script()
    script.person(FIRST)
    script.tool(Tool.SHELL, "make deploy", "The person declined this call.", failed=True)
    assert told(script)[-1].endswith("make deploy (answered “The person declined this call.”)")
