"""A program may keep a view, or a compaction that it applied, in place of its history."""

import json

import pytest

from memd.client import Client
from tests.support.agent import APIS, filler
from tests.support.checks import RULE

NEEDLE = "the flux capacitor overheats"


def renewed(agent, client, id=None, **options):
    """As a framework does between calls: store the view as JSON, and make a new session."""
    agent.history = json.loads(json.dumps(agent.look()))
    agent.session = client.session(id or agent.session.id, window=60_000, max_output=4_000, **options)


@pytest.mark.parametrize("prune", [{}, {"tags": True, "drops": True}])
@pytest.mark.parametrize("api", APIS)
def test_a_stored_view_in_a_new_session_continues_behind_its_record(start, engine, api, prune):
    agent = start(api, prune=prune)
    agent.step(NEEDLE)
    agent.until("fold", 4_000, thinking="Hmm.")
    for step in range(22):
        before = agent.look()
        renewed(agent, engine, prune=prune)
        assert agent.look() == before and agent.session.state["action"] == ""
        agent.work(1, 4_000, thinking="Hmm.")
        if step % 3 == 0:
            agent.step(text="Done.")
            agent.say("Go on.")
        assert RULE in agent.request.text and agent.tokens < 50_000
    assert agent.session.status()["compactions"]["committed"] >= 3
    assert NEEDLE in agent.session.expand(agent.session.search("capacitor")[0]["ref"])["text"]
    assert "Session record" not in agent.session.expand("s1-s3")["text"]


@pytest.mark.parametrize("role", ["user", "system"])
@pytest.mark.parametrize("tail_tokens", [None, 0])
def test_a_compaction_can_be_applied_again_and_again(start, role, tail_tokens):
    agent = start()
    agent.step(NEEDLE)
    for turn in range(3):
        agent.work(8, 3_000)
        agent.look()
        compaction = agent.session.compact(tail_tokens=tail_tokens)
        tail = agent.history[int(compaction["keep_from"] or len(agent.history)) :]
        agent.history = [{"role": role, "content": compaction["summary"]}, *tail]
        assert agent.look()[1:] == tail and agent.session.state["used"] < 25_000
        assert RULE in agent.sent[0]["content"]
        assert agent.session.status()["cursor"] == 3 + 16 * (turn + 1)
    assert agent.session.search("capacitor")


@pytest.mark.parametrize("as_blocks", [False, True])
def test_words_joined_to_a_record_are_a_new_message(start, as_blocks):
    agent = start()
    agent.work(5, 3_000)
    agent.look()
    texts = [agent.session.compact(tail_tokens=0)["summary"], "Now paint the zeppelin."]
    content = [{"type": "text", "text": text} for text in texts] if as_blocks else "\n\n".join(texts)
    agent.history = [{"role": "user", "content": content}]
    agent.step(filler(100))
    assert agent.request.text.count("zeppelin") == 1
    assert "person]\nNow paint the zeppelin." in agent.session.expand("e12")["text"]


def test_a_record_that_comes_back_while_the_daemon_is_away_erases_nothing(start, scratch):
    client = Client(scratch.places.data)
    with scratch.daemon():
        agent = start(client=client)
        agent.step(NEEDLE)
        agent.until("fold", 4_000)
        renewed(agent, client)
    assert agent.look() == agent.history
    agent.work(2)
    with scratch.daemon():
        assert "capacitor" in agent.session.run_tool("search", {"query": "capacitor"})
        assert agent.look() == agent.history and agent.session.state
        assert NEEDLE in agent.session.expand("e3")["text"]
