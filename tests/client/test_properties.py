"""What holds for every view, over generated sessions."""

import random

import pytest

from memd.client import Client
from tests.support.agent import APIS, filler
from tests.support.checks import RULE

SIZES = [20, 20, 200, 200, 200, 1_000, 1_000, 3_000]


def play(agent, rng, window, steps):
    """Yields after each model call whether the history before it had only grown."""
    signed, turns, grown = {}, [], True
    for step in range(steps):
        size = rng.choice(SIZES) if rng.random() < 0.97 else rng.randint(window // 3, window * 2)
        outputs = [filler(size, step) for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 3]))]
        arguments = rng.choice([None, None, {"path": f"/app/{step % 5}.py"}, {"content": filler(size, step)}])
        thinking = rng.choice(["", f"Thought {step}. " * 20])
        tool, text = rng.choice(["bash", "read", "write", "mcp__db"]), rng.choice(["", "Next I check it."])
        agent.step(*outputs, tool=tool, arguments=arguments, text=text, thinking=thinking)
        signed[thinking] = agent.request.items
        for at, item in enumerate(agent.request.items):
            assert item.kind != "thinking" or signed[item.text] == agent.request.items[:at]
        yield grown
        grown = True
        if not outputs:
            turns.append(len(agent.history))
            if rng.random() < 0.15:
                del turns[rng.randrange(len(turns)) + 1 :], agent.history[turns[-1] :]
                grown = False
            agent.say(rng.choice([f"Now part {step}.", f"看看第 {step} 部分", filler(size, step)]))
        elif agent.session.state.get("tags") and rng.random() < 0.2:
            agent.session.run_tool("reduce", {"tags": f"e{rng.randint(1, step + 1)}-e{step * 3 + 1}"})


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("seed", range(4))
def test_a_view_is_valid_fits_and_changes_earlier_bytes_only_at_a_commit(start, api, seed):
    rng = random.Random(f"{api}{seed}")
    window = rng.choice([16_000, 32_000, 64_000, 128_000])
    agent = start(api, window, prune={"tags": seed % 2 == 1, "drops": seed % 3 > 0})
    before, folds = [], 0
    for grown in play(agent, rng, window, steps=120):
        action = agent.session.state["action"]
        assert agent.tokens <= window - 4_000
        assert RULE in agent.request.text
        if grown and action not in ("fold", "drop"):
            assert agent.sent[: len(before)] == before
        before, folds = agent.sent, folds + (action == "fold")
    assert folds


@pytest.mark.parametrize("api", APIS)
def test_with_no_daemon_a_view_is_still_valid_and_fits(start, api, tmp_path):
    agent = start(api, 32_000, client=Client(tmp_path))
    for _ in play(agent, random.Random(api), 32_000, steps=120):
        assert agent.tokens <= 28_000
        assert RULE in agent.request.text
    assert not list(tmp_path.iterdir())


def test_five_million_tokens_pass_through_a_200k_window_with_the_first_rule_kept(start):
    agent, total, step = start(window=200_000), 0, 0
    while total < 5_000_000:
        step += 1
        output = filler(20_000 if step % 4 else 2_000, step)
        agent.step(output)
        if step % 10 == 0:
            agent.step(text=f"Part {step} is done.")
            agent.say(f"Go on with part {step + 1}.")
        total += len(output) // 4
        assert agent.tokens <= 200_000 - 4_000
    agent.look()
    assert RULE in agent.request.text
    assert agent.session.status()["compactions"]["committed"] > 30
