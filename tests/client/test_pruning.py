"""Each mechanism, seen from the request that a provider gets."""

import json
import time

import pytest

from memd.client import Client, Declined, MemdError
from memd.core.view.drops import CLEARED
from tests.support.agent import APIS, filler
from tests.support.checks import RULE, assert_sound

TAGS = {"tags": True}


def results(agent):
    return [item.text for item in agent.request.items if item.kind == "result"]


def come_back_later(agent, monkeypatch, minutes):
    later = time.time() + minutes * 60
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        agent.look()


@pytest.mark.parametrize("api", APIS)
def test_a_short_session_is_sent_as_it_is(start, api):
    agent = start(api)
    agent.work(5, thinking="Hmm.")
    assert agent.look() == agent.history


@pytest.mark.parametrize("api", APIS)
def test_one_long_tool_loop_is_folded_mid_turn_and_the_fold_is_logged(start, api):
    agent = start(api)
    agent.until("fold", thinking="Hmm.")
    assert_sound(agent.request)
    assert agent.tokens < agent.session.state["threshold"] * 0.6
    assert "fc_call" not in json.dumps(agent.sent)
    assert agent.session.status()["compactions"]["committed"] == 1


def test_the_base_is_frozen_until_the_cache_is_cold_anyway(start, monkeypatch):
    agent = start()
    first = agent.until("fold")
    agent.step()
    agent.say("From now on, never use tabs.")
    second = agent.until("fold")
    assert second[0] == first[0] and "never use tabs" in second[2]["content"]
    come_back_later(agent, monkeypatch, 61)
    assert "never use tabs" in agent.sent[0]["content"] and agent.sent[1]["role"] == "assistant"


def test_after_an_idle_gap_all_but_five_results_are_cleared_but_never_mcp_or_subagent_ones(
    start, monkeypatch
):
    agent = start()
    agent.step("rows", tool="mcp__db__read")
    agent.step("report", tool="task")
    agent.work(8, 100)
    come_back_later(agent, monkeypatch, 59)
    assert CLEARED not in results(agent)
    come_back_later(agent, monkeypatch, 120)
    assert results(agent)[:5] == ["rows", "report", CLEARED, CLEARED, CLEARED]
    agent.work(3, 100)
    assert results(agent).count(CLEARED) == 3


def test_reduce_only_queues_and_protects_the_newest(start, monkeypatch):
    agent = start(prune=TAGS)
    for _ in range(30):
        agent.step(filler(100), tool="mcp__db", text="Looking.")
    before = agent.look()
    assert results(agent)[0].endswith("\n[e4]") and before[0]["content"] == f"{RULE}\n[e1]"
    assert "Not queued, because of what the user said in them: e1." in agent.session.run_tool(
        "reduce", {"tags": "e1-e999"}
    )
    assert agent.look() == before
    come_back_later(agent, monkeypatch, 61)
    assert [text.endswith("dropped]") for text in results(agent)] == [True] * 10 + [False] * 10
    assert RULE in agent.request.text and "[e2 dropped]" in agent.request.text
    assert filler(100).strip() in agent.session.expand("e4")["text"]


def test_the_queue_runs_at_its_mark_only_if_that_repays_the_cache_miss(start):
    for tags, expected in ("e2-e75", "drop"), ("e2-e5", "fold"):
        agent = start(window=200_000, prune=TAGS)
        agent.work(45, 2_000)
        agent.session.run_tool("reduce", {"tags": tags})
        while agent.session.state["action"] not in ("drop", "fold"):
            agent.work(1, 2_000)
        assert agent.session.state["action"] == expected


def test_a_reminder_comes_once_and_stays_where_it_was_put(start):
    agent = start(prune=TAGS)
    agent.until("remind", 500)
    reminded = results(agent)[-1]
    agent.work(4, 500)
    assert [text for text in results(agent) if "`reduce`" in text] == [reminded]


def test_superseded_results_are_dropped_only_when_asked_for(start, monkeypatch):
    for drops in False, True:
        agent = start(prune={"drops": drops, "keep_results": 99})
        for version in "old", "new":
            agent.step(version, tool="read", arguments={"path": "/app/a.py"})
        agent.work(22, 20)
        come_back_later(agent, monkeypatch, 61)
        assert ("old" in results(agent), "new" in results(agent)) == (not drops, True)


def test_reduce_is_offered_only_with_tags_and_explains_bad_input(start):
    plain, tagged = start(), start(prune=TAGS)
    plain.look(), tagged.look()
    assert [tool["name"] for tool in tagged.session.tools() if tool not in plain.session.tools()] == [
        "reduce"
    ]
    assert "Tags are off" in plain.session.run_tool("reduce", {"tags": "e1"})
    assert "is not a tag" in tagged.session.run_tool("reduce", {"tags": "everything"})
    assert "None of these" in tagged.session.run_tool("reduce", {"tags": [999]})
    with pytest.raises(MemdError, match="unknown field `tag`"):
        start(prune={"tag": True}).look()


def test_a_result_larger_than_the_window_keeps_its_ends_and_can_be_expanded(start):
    agent = start()
    agent.step(f"first line\n{filler(90_000)}last line")
    agent.look()
    (shown,) = results(agent)
    assert shown.startswith("first line") and shown.endswith("last line") and "`expand` e3" in shown
    assert agent.tokens < 45_000 and agent.session.expand("e3")["pages"] > 1


def test_a_large_result_that_fits_is_shown_whole(start):
    agent = start(window=200_000)
    agent.work(10, 10_000)
    agent.step(output := filler(70_000))
    agent.look()
    assert agent.session.state["action"] == "fold" and results(agent) == [output]


def test_a_rewind_undoes_the_decisions_past_it(start):
    agent = start()
    first = agent.until("fold")
    length = len(agent.history) - 2
    agent.until("fold")
    del agent.history[length:]
    assert agent.look() == first
    del agent.history[5:]
    assert agent.look() == agent.history


def test_changing_an_early_message_undoes_the_fold_that_quoted_it(start):
    agent = start()
    agent.until("fold")
    agent.history[0]["content"] = "Never use semicolons."
    agent.look()
    assert "Never use semicolons." in agent.request.text and RULE not in agent.request.text


def test_a_late_result_is_never_parted_from_its_call(start):
    agent = start("chat")
    agent.work(1)
    late = agent.history.pop()
    for _ in range(20):
        agent.history += [
            {"role": "assistant", "content": filler(3_000)},
            {"role": "user", "content": "More."},
        ]
    assert len(agent.session.view(agent.history)) < 20
    agent.history.append(late)
    agent.look()
    assert not results(agent)


def test_decisions_hold_across_a_restart(start, tmp_path):
    with Client(tmp_path, in_process=True) as client:
        agent = start(client=client, prune=TAGS)
        agent.until("fold")
        before = agent.look()
    with Client(tmp_path, in_process=True) as client:
        agent.session = client.session(agent.session.id, prune=TAGS)
        assert agent.look() == before and agent.session.state["action"] == ""


def test_wrapup_folds_by_hand_and_not_twice(start):
    agent = start(window=200_000)
    with pytest.raises(Declined, match="nothing to compact"):
        agent.session.wrapup(agent.history)
    agent.work(60)
    wrapped = agent.session.wrapup(agent.history, focus="the parser")
    assert "the parser" in wrapped[0]["content"] and agent.look() == wrapped


def test_with_the_reactive_trigger_memd_only_signals_until_the_provider_refuses(start):
    agent = start(prune={"trigger": "reactive"})
    while not agent.session.state.get("no_subtasks"):
        agent.work(1, 2_000)
    assert agent.session.state["used"] >= 56_000 * 0.95 and agent.look() == agent.history
    assert agent.session.recover(RuntimeError("prompt is too long"))
    agent.look()
    assert agent.tokens < 30_000 and not agent.session.state["no_subtasks"]


def test_three_failures_open_the_breaker_for_both_routes_and_a_manual_compaction_closes_it(start):
    agent = start()
    agent.look()
    for _ in range(3):
        with pytest.raises(Declined, match="not on the session"):
            agent.session.compact(trigger="proactive", keep_from="99")
    agent.work(25, 2_000)
    assert agent.session.state["breaker_open"]
    with pytest.raises(Declined, match="failed in a row"):
        agent.session.compact(trigger="proactive")
    assert not agent.session.status()["compactions"]["committed"] and agent.tokens < 45_000
    agent.session.wrapup(agent.history)
    assert not agent.session.state["breaker_open"]
