"""Which sentences are listed as standing rules, and which are only kept for longer."""

import pytest

from benchmarks.ranking import trained
from benchmarks.wording import FOLDER, ordinary_in
from memd.core.conversation.entries import Kind, Origin
from memd.core.extract.binding import WEIGHTS, binding
from memd.core.extract.rules import find_rules
from tests.support.script import Script

BEFORE = "The export job fell over again last night. I looked at the dashboard and the queue was full.\n"
AFTER = "\nCan you find out what filled it? It started after Tuesday's release."


def listed(*messages):
    script = Script()
    for message in messages:
        script.person(message)
    return list(script.conversation().ledger.dialogue.rules)


@pytest.mark.parametrize(
    "rule",
    [
        "NEVER  run `rm -rf`, e.g. on ~/data!",
        "Always bring the changelog up to date.",
        "please never force push",
        "You must always pass --frozen.",
        "Don't ever print tokens.",
        "Don't delete the backups without asking me.",
        "Don't remove the backups without asking me.",
        "Do not commit unless I say so.",
        "Only deploy when I tell you to.",
        "From now on, write the changelog in British English.",
        "Reply in Spanish from now on.",
        "The sync broke at 02:40:11 once more, so going forward never start the daemon by hand.",
        "Whenever you change a schema, add a migration.",
        "When you commit, always sign off.",
        "Whatever you do, don't restart the primary.",
        "Ask me before you install packages.",
        "Don't merge until I say so.",
        "Secrets must never reach the logs.",
        "The billing folder is off limits.",
        "No force pushes, ever.",
        "In future, please keep the answers short.",
        "New rule: one commit for each fix.",
        "没有我的同意不要发布。",
        "IMPORTANT: never push to main.",
        "Never touch these:\n- vendor/\n- the lockfile",
        "The client in api/gen comes from the schema. Never edit it.",
        "以后提交前都要先跑测试。",
        "千万别重启跳板机",
    ],
)
def test_a_sure_form_is_cut_out_as_typed(rule):
    assert find_rules(f"{BEFORE}{rule}{AFTER}") == [rule]


@pytest.mark.parametrize(
    "sentence",
    [
        "Always fails on Tuesdays.",
        "Never seen that before.",
        "Never mind the warning.",
        "It never gets that far, always stopping at the login.",
        "Should we always validate here?",
        "Don't change anything, just explain.",
        "Don't delete the backups.",
        "Don't remove the backups.",
        'The banner says "never share your code".',
        "Maybe we want retries going forward.",
        "Whenever you click it, the page reloads.",
        "The naming here is strange.",
        "That should never happen.",
        "In future we could cache it.",
        "When it rains, always the same error.",
        "以后再说吧。",
        "別の方法で、今後の変更を確認してください",
        "Não use esse arquivo no teste.",
    ],
)
def test_a_remark_or_an_order_that_may_be_for_the_moment_is_not_listed(sentence):
    assert find_rules(f"{BEFORE}{sentence}{AFTER}") == []


def test_requests_questions_and_reports_are_not_listed():
    ordinary = [*(FOLDER / "training/passing.txt").read_text().splitlines(), *ordinary_in("tuning")]
    assert [line for line in ordinary if find_rules(line)] == []


@pytest.mark.parametrize(
    ("message", "items"),
    [
        ("Ground rules:\n- black\n- small diffs\nNow add export.\n- CSV", ["black", "small diffs"]),
        ("请遵守这些规则：\n1.用 uv 装包\n2.先讲思路", ["用 uv 装包", "先讲思路"]),
    ],
)
def test_each_item_under_a_heading_of_rules_is_one(message, items):
    assert find_rules(message) == items


def test_an_answer_to_a_question_is_not_a_rule():
    script = Script()
    script.add(Origin.PERSON, Kind.ANSWER, "Always overwrite", subject="What should the importer do?")
    assert not script.conversation().ledger.dialogue.rules


@pytest.mark.parametrize(
    "later",
    [
        "Forget what I said about pushing.",
        "I changed my mind, pushing to main is fine.",
        "You can push to main again.",
        "From now on, push straight to main.",
    ],
)
def test_a_sure_reversal_is_listed_after_its_rule(later):
    assert listed("Never push to main.", f"{BEFORE}{later}") == ["Never push to main.", later]


@pytest.mark.parametrize(
    "later",
    [
        "Go on, you can push this one.",
        "You can push to main again, just this once.",
        "ok push it",
        "I changed my mind about the colours.",
        "> Forget what I said about pushing.\n\nwho wrote that?",
    ],
)
def test_leave_given_once_another_subject_and_a_paste_leave_a_rule_alone(later):
    assert listed("Never push to main.", later) == ["Never push to main."]


def test_what_may_bind_later_work_ranks_above_requests_and_remarks():
    binds = ["Don't remove the snapshots.", "Hands off the ledger tables.", "发布之前必须经过我同意。"]
    passes = ["Why is the chart empty?", "Fix the spacing in the footer.", "帮我看看这个图为什么是空的。"]
    assert min(map(binding, binds)) > 0 > max(map(binding, passes))


def test_the_classifiers_weights_are_those_that_training_gives():
    stored, fresh = (
        dict(row.split("\t") for row in table.splitlines()) for table in (WEIGHTS.read_text(), trained())
    )
    assert sum(stored.get(name) != weight for name, weight in fresh.items()) < len(fresh) / 100
