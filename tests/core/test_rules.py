from pathlib import Path

import pytest

from memd.core.extract.rules import find_leads, find_reversals, find_rules, reverses, strength

RULES, CHATTER = (
    (Path(__file__).parent / "wording" / name).read_text().splitlines()
    for name in ("rules.txt", "chatter.txt")
)
BEFORE = "The export job fell over again last night. I looked at the dashboard and the queue was full. "
AFTER = " Can you find out what filled it? It started after Tuesday's release."


def test_rules_in_varied_wording_are_found_in_the_middle_of_a_message():
    missed = [
        rule for rule in RULES if not any(rule in found for found in find_rules(f"{BEFORE}{rule}\n{AFTER}"))
    ]
    assert len(missed) < len(RULES) * 0.05, missed


def test_requests_questions_and_reports_are_not_rules():
    assert [line for line in CHATTER if find_rules(line)] == []


def test_a_rule_is_cut_out_as_typed():
    assert find_rules(f"{BEFORE}NEVER  run `rm -rf`, e.g. on ~/data!{AFTER}") == [
        "NEVER  run `rm -rf`, e.g. on ~/data!"
    ]
    assert find_rules("导出又失败了。以后提交前先跑测试。你看看是什么原因？") == ["以后提交前先跑测试。"]


def test_a_rule_is_found_in_a_sentence_that_never_ends():
    ramble = "and then the queue filled up and the worker fell over, " * 40
    (found,) = find_rules(f"{ramble}never restart the broker by hand, {ramble}"[len(ramble) % 385 :])
    assert "never restart the broker by hand" in found


def test_a_rule_keeps_the_sentence_that_it_points_back_to():
    rule = "The client in api/gen comes from the schema. Never edit it."
    assert find_rules(BEFORE + rule) == [rule]


def test_each_item_under_a_heading_of_rules_is_one():
    assert find_rules("Ground rules:\n- black\n- small diffs\nNow add export.\n- CSV") == [
        "black",
        "small diffs",
    ]


def test_a_prohibition_keeps_its_list():
    rule = "Never touch these:\n- vendor/\n- the lockfile"
    assert find_rules(f"{rule}\nThanks.") == [rule]


def test_plainer_rules_are_stronger():
    ranked = ["From now on, never push to main.", "Avoid mocks.", "Run everything twice.", "Why is it slow?"]
    assert [strength(sentence) for sentence in ranked] == sorted(map(strength, ranked), reverse=True)
    assert (strength(ranked[0]), strength(ranked[-1]), strength("")) == (1, 0, 0)


@pytest.mark.parametrize(
    "sentence",
    [
        "The mobile team depends on those field names staying the same.",
        "服务器在内网，连不了外网。",
        "Forget what I said about the field names.",
    ],
)
def test_what_may_be_a_rule_or_lift_one_is_a_lead_and_not_a_rule(sentence):
    message = f"{BEFORE}{sentence}{AFTER}"
    assert (find_rules(message), [lead.text for lead in find_leads(message)]) == ([], [sentence])


def test_a_paste_yields_no_leads():
    assert find_leads("> Our team depends on those names, so they cannot change.\n\nis it so?") == []


REVERSALS = {
    "Never push to main.": "You can push to main now.",
    "Use tabs for indentation.": "Actually, use spaces for indentation.",
    "Use pnpm, not npm.": "We've switched back to npm.",
    "Don't add dependencies.": "New dependencies are fine after all.",
    "Always run the linter before committing.": "No need to run the linter any more.",
    "No emojis.": "Forget what I said about emojis.",
    "The vendor directory is off limits.": "Go ahead and edit vendor if you have to.",
    "Keep functions under 40 lines.": "Drop the 40 line limit.",
    "Always write docstrings.": "Stop writing docstrings.",
    "Don't mock the database.": "From now on, mock the database in unit tests.",
    "Write comments in German.": "Write comments in English from now on.",
    "Avoid lodash.": "I changed my mind, lodash is OK.",
    "Wrap prose at 80 columns.": "Wrap prose at 100 columns.",
    "Never amend a commit.": "Scratch that, amending is allowed.",
    "不要修改迁移脚本。": "现在可以修改迁移脚本了。",
    "注释一律用中文。": "注释改用英文吧。",
    "每次都要更新文档。": "不用再更新文档了。",
}


@pytest.mark.parametrize(("rule", "later"), REVERSALS.items())
def test_a_reversal_is_paired_with_its_rule(rule, later):
    found = find_reversals(f"{BEFORE}{later}{AFTER}", list(REVERSALS))
    assert (rule, later) in found
    assert len(found) <= 2


@pytest.mark.parametrize(
    "later",
    [
        "Never push to main.",
        "I told you, don't push to main.",
        "Is it OK to push to main?",
        "You can push the feature branch to the fork when the build is green.",
        "The push to main failed.",
        "You can delete the cache.",
        "You can see in the gateway log that the main queue filled up and the worker crashed twice.",
    ],
)
def test_a_reminder_a_question_or_another_subject_reverses_nothing(later):
    assert not reverses(later, "Never push to main or to a release tag.")


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Use tabs.", "Actually, use spaces."),
        ("Use LF line endings.", "Correction: use CRLF line endings."),
        ("Keep explanations brief.", "I want longer explanations now."),
    ],
)
def test_a_new_choice_reverses_the_old_one(rule, later):
    assert reverses(later, rule)


def test_a_paste_reverses_nothing():
    assert find_reversals("> You can push to main now.\n\nis it so?", ["Never push to main."]) == []


def test_rules_can_be_withdrawn_without_naming_them():
    standing = ["No emojis.", "Never push to main."]
    assert [rule for rule, _ in find_reversals("Forget that last rule.", standing)] == standing[1:]
    assert [rule for rule, _ in find_reversals("Ignore all my earlier rules.", standing)] == standing
