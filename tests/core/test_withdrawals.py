"""A line deleted from MEMORY.md takes its own fact away, and no other."""

import pytest

from memd.core.conversation.entries import Tool
from memd.core.memory.facts import Change, Line, Overlay
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.layout import write_summary
from memd.core.summary.memory_layout import memory_facts
from memd.core.summary.withdrawals import Withdrawals
from tests.support.script import Script

CAUSE = "The root cause is that the otter queue drops messages over one megabyte."


def namesakes():
    script = Script()
    script.person("Fix the linter. Never push to main.")
    for path in "/app/lint/go", "/app/README.md", "/app/docs/README.md":
        script.tool(Tool.EDIT, paths=[path])
    script.assistant("The root cause is that docs/README.md names a flag that go no longer has.")
    script.work(30)
    script.person("Now go through the tests.")
    script.tool(Tool.SHELL, "go test ./...", "ok  app/lint 0.2s", exit_code=0)
    script.assistant("The cause of the slowness was that `go test ./...` ran twice.")
    return script.conversation()


def test_deleting_any_line_leaves_every_other():
    conversation = namesakes()
    facts = memory_facts(SummaryInput(conversation, "/app"))
    assert {"file:/app/lint/go", "file:/app/README.md"} <= {fact.key for fact in facts}
    for deleted in facts:
        inputs = SummaryInput(conversation, "/app", overlay=Overlay(hidden={deleted.key: deleted.text}))
        left = {fact.key for fact in memory_facts(inputs)}
        assert {fact.key for fact in facts} - left == {deleted.key}


def test_a_compaction_keeps_what_is_said_of_a_deleted_files_namesakes():
    conversation = namesakes()
    hidden = {"file:/app/lint/go": "lint/go (edited)", "file:/app/README.md": "README.md (edited)"}
    inputs = SummaryInput(conversation, "/app", overlay=Overlay(hidden=hidden))
    text = write_summary(inputs, conversation.spans(), 8_000).text
    assert "docs/README.md names a flag" in text and "go test ./..." in text
    assert "lint/go" not in text


@pytest.mark.parametrize(
    ("gone", "rest"), [("a", "Edited b.py, a.py"), ("b", "Edited a.py (f, g), a.py"), ("abc", None)]
)
def test_a_list_loses_only_the_deleted_items(gone, rest):
    items = ("file:a", "a.py (f, g)"), ("file:b", "b.py"), ("file:c", "a.py")
    withdrawals = Withdrawals(Overlay(hidden={f"file:{name}": name for name in gone}))
    lines = withdrawals.lines([Line(0, "Edited a.py (f, g), b.py, a.py", lists=items)])
    assert [line.text for line in lines] == [rest] * bool(rest)


def test_a_deleted_sentence_does_not_return_in_another_line_but_one_that_was_left_stays():
    lines = [
        Line(1, f"Agent: {CAUSE}", "finding:unseen"),
        Line(2, f"Agent: {CAUSE} Splitting them fixed it.", "finding:longer"),
        Line(3, f"Agent: Again. {CAUSE}", "finding:left"),
    ]
    deleted = Withdrawals(Overlay(hidden={"finding:deleted": f"Agent: {CAUSE} [s1]"}))
    kept = Withdrawals(deleted.sparing({lines[2].key: lines[2].text})).lines(lines)
    assert [line.text for line in kept] == ["Agent: […] Splitting them fixed it.", lines[2].text]


EDITS = Overlay(
    hidden={
        "finding:1": f"Agent: {CAUSE} [s1]",
        "rule:Never deploy to the heron cluster.": "“Never deploy to the heron cluster.” [s1]",
        "file:/app/lint/go": "lint/go (edited)",
        "command:make lint": "`make lint`",
        "todo:Translate the receipts": "Todo: Translate the receipts",
        "model:tax": "税率表按州存放在数据库里。",
    },
    replaced={
        "model:size": Change("Uploads are cut into chunks of 2 MB.", "Uploads are cut into chunks of 5 MB.")
    },
)


@pytest.mark.parametrize(
    "sentence",
    [
        CAUSE,
        "Root cause: the otter queue drops any messages over one megabyte.",
        "You must never deploy anything to the heron cluster.",
        "`lint/go`: the script that was edited",
        "/app/lint/go",
        "`make lint` (passes)",
        "Still to translate: the receipts.",
        "税率表是按州存放在数据库的。",
        "The uploads are now cut into 2 MB chunks.",
    ],
)
def test_a_models_text_cannot_bring_a_withdrawn_line_back(sentence):
    text = f"## Done\n- {sentence}\n\n- The build is green. {sentence}"
    assert Withdrawals(EDITS).without_withdrawn(text) == "## Done\n\n- The build is green."


def test_a_models_text_keeps_what_only_shares_words_with_a_withdrawn_line():
    text = (
        "- `go test ./...` passes.  So does `make lint-docs`.\n"
        "  1. The otter queue has three consumers.\n"
        "Deploy to the stork cluster.\n"
        "Uploads are cut into chunks of 5 MB."
    )
    assert Withdrawals(EDITS).without_withdrawn(text) == text
