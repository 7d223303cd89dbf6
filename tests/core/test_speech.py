import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memd.core.extract.pastes import passages
from memd.core.extract.rules import find_rules
from memd.core.text.sentences import sentences

ORDER = "Never use global state."
FINDING = "- The handle in `store/pool.py:{}` is opened on every pass" + " and is not closed" * 3
PASTES = {
    "fence": ("code", f"look at this\n```python\n# {ORDER}\nx = 1\n```"),
    "open fence": ("code", f"look at this\n```\n{ORDER}"),
    "bare code": ("code", f"look at this\n\n// {ORDER}\nfunction f() {{\n  return 1\n}}"),
    "comment": ("code", f"look at this\n\n# {ORDER}\ndef f():\n    pass"),
    "diff": ("code", f"look at this\n\ndiff --git a/x b/x\n@@ -1 +1 @@\n+{ORDER}\n@@ -9 +9 @@"),
    "stamped log": ("log", f"it broke\n2026-03-01 10:00:01 start\n{ORDER}\n2026-03-01 10:00:02 stop"),
    "levelled log": ("log", f"it broke\nWARNING: This is a test server. {ORDER}"),
    "log after a colon": ("log", f'this one is failing: {{"level":"warn","msg":"{ORDER}"}}'),
    "announced log": ("log", f"Here is the output:\n\n{ORDER}\nDo not retry."),
    "traceback": ("log", f'it broke\nTraceback (most recent call last):\n  File "a.py"\nValueError: {ORDER}'),
    "block quote": ("quote", f"> {ORDER}\n\nis that right?"),
    "triple quotes": ("quote", f'judge this\n"""\n{ORDER}\n"""'),
    "announced review": ("quote", f"Got this feedback from the bot:\n\n{ORDER}\n\nAlways close handles."),
    "review on one line": ("quote", f"The reviewer wrote: {ORDER} Always close handles."),
    "severity": ("quote", f"Shared cache\n\nHigh Severity\n\n{ORDER}"),
    "findings": ("quote", f"New on this pass\n\n{FINDING.format(3)}\n{FINDING.format(9)}\n- {ORDER}"),
    "sections": ("quote", f"Here's the report:\n\n---\n## One\n\n---\n\n## Two\n{ORDER}\n---"),
    "tag": ("quote", f"see\n<pasted_text>\n{ORDER}\n</pasted_text>"),
    "plan": ("plan", f"Implement the following plan:\n\n1. Add the cache.\n2. {ORDER}"),
    "titled plan": ("plan", f"# Plan: caching\n\n## Steps\n- {ORDER}"),
    "Chinese review": ("quote", "下面是机器人的审查意见：\n\n禁止使用全局变量。"),
    "Chinese log": ("log", "报错如下：\n不要在生产环境使用此服务器。"),
}


@pytest.mark.parametrize(("kind", "message"), PASTES.values(), ids=PASTES)
def test_a_paste_is_labelled_and_yields_no_rules(kind, message):
    assert {passage.kind for passage in passages(message)} - {"typed"} == {kind}
    assert find_rules(message) == []


@pytest.mark.parametrize("name", [name for name in PASTES if name != "open fence"])
def test_the_person_is_heard_before_and_after_a_paste(name):
    before, after = "Use pnpm, not npm.", "From now on, ask before you push."
    assert find_rules(f"{before}\n\n{PASTES[name][1]}\n\n{after}") == [before, after]


@pytest.mark.parametrize(
    "message",
    [
        "Some feedback from me: keep commits small.",
        "Run ```make all``` and tell me.",
        "## Task\nAdd export.\n\n## Constraints\n- No new dependencies\n  unless you ask",
        "IMPORTANT: never push to main.",
        "Like I said: no mocks.",
    ],
)
def test_typed_text_is_not_taken_for_a_paste(message):
    assert passages(message) == [("typed", message)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Use a linter, e.g. ruff, on v1.2 of a.py.", "Then stop!"],
        ["Run `git add . && echo ok. done` first.", "Why?"],
        ['It said "Stop. Look" and quit.', "Odd."],
        ["1. First item."],
        ["不要改它。", "好吗？"],
        ["Never commit to the release branch without first running the whole test\nsuite.", "Thanks."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(expected):
    assert sentences(" ".join(expected)) == expected


FRAGMENTS = [
    "```",
    '"""',
    "\n",
    "\r\n",
    "\n\n",
    "> ",
    "---",
    "  ",
    ": ",
    ". ",
    "。",
    '"',
    "`",
    "- ",
    "12:00:00",
]
FRAGMENTS += [ORDER, "the bot said", "# Plan", "error", "a b c", "别动它", "Rules", "\x0b", "\u2028", "<log>"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_splitting_loses_nothing_and_invents_nothing(message):
    for parts in ([passage.text for passage in passages(message)], sentences(message)):
        assert all(part and part in message for part in parts)
        assert "".join("".join(parts).split()) == "".join(message.split())
    assert all(rule and rule in message for rule in find_rules(message))
