"""The library in the loops that programs really have, and before providers that are strict."""

import gc
import json
import os
import re
import signal
from pathlib import Path
from types import SimpleNamespace
from zlib import crc32

import pytest

from memd.client import Client, MemdError
from tests.client.test_client import python
from tests.support.agent import Agent, filler
from tests.support.checks import RULE
from tests.support.loopback import Loopback, Reply


def chat(session, turns, size, closing=lambda turn: []):
    """Yields each view of a chat with no tools. `closing` gives messages that are for one call only."""
    history = []
    for turn in range(turns):
        history.append({"role": "user", "content": f"Question {turn}?"})
        view = session.view([*history, *closing(turn)])
        yield view
        session.record({"input_tokens": len(json.dumps(view)) // 4, "output_tokens": size})
        history.append({"role": "assistant", "content": filler(size, turn)})


def test_the_roles_of_a_folded_chat_alternate(start):
    views = list(chat(start(window=40_000).session, 40, 2_500))
    assert sum(str(message).count("# Session record") for message in views[-1]) >= 1
    for view in views:
        assert [message["role"] for message in view] == ["user", "assistant"] * (len(view) // 2) + ["user"]


@pytest.mark.parametrize("role", ["user", "system"])
def test_a_message_for_one_call_causes_no_more_folds(start, role):
    def folds(closing):
        session = start(window=40_000).session
        views = [(view, session.state["action"]) for view in chat(session, 36, 2_500, closing)]
        assert all(json.dumps(view).count("It is 10:") <= 1 for view, _ in views)
        return sum(action == "fold" for _, action in views)

    assert 2 <= folds(lambda turn: [{"role": role, "content": f"It is 10:{turn:02}."}]) == folds(lambda _: [])


@pytest.mark.parametrize(
    ("window", "options", "least", "most"),
    [
        (8_000, {"max_output": 1_000}, 5_500, 7_000),
        (32_000, {}, 22_000, 27_000),
        (131_072, {"max_output": 64_000}, 55_000, 67_072),
        (200_000, {"fold_at": 20_000}, 18_000, 20_000),
        (40_000, {"fold_at": 0.5}, 18_000, 20_000),
    ],
)
def test_the_largest_request_uses_the_window_and_leaves_room_for_the_output(
    engine, window, options, least, most
):
    agent = Agent(engine.session(f"sized-{window}", window=window, **options), overhead=0)
    peak = 0
    while agent.session.state.get("action") != "fold":
        agent.work(1, least // 20)
        peak = max(peak, agent.tokens)
    assert least < peak <= most


@pytest.mark.parametrize("fold_at", [0, -1, 1.5, 500, "half"])
def test_a_fold_point_that_makes_no_sense_is_refused(engine, fold_at):
    with pytest.raises(MemdError, match="fold_at"):
        engine.session("nonsense", fold_at=fold_at)


TOO_LONG = {
    "prompt is too long: 213462 tokens > 200000 maximum": 200_000,
    "request_too_large": None,
    "Input is too long for requested model.": None,
    "Your input exceeds the context window of this model": None,
    "Requested token count exceeds the model's maximum context length of 131072 tokens": 131_072,
    "Input length (265330) exceeds model's maximum context length (262144).": 262_144,
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)": 1_048_575,
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens": 131_072,
    "Please reduce the length of the messages or completion": None,
    "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.": 8_192,
    "The input (9000 tokens) is longer than the model's context length (8192 tokens).": 8_192,
    "the request exceeds the available context size, try increasing it": None,
    "tokens to keep from the initial prompt is greater than the context length": None,
    "prompt token count of 70000 exceeds the limit of 64000": 64_000,
    "invalid params, context window exceeds limit": None,
    "Your request exceeded model token limit: 262144 (requested: 291351)": 262_144,
    "Prompt has 9000 tokens, but the configured context size is 8192 tokens": 8_192,
    "Prompt contains 40000 tokens, too large for model with 32768 maximum context length": 32_768,
    "Prompt exceeds max length": None,
    "Range of input length should be [1, 30720]": None,
    "prompt too long; exceeded max context length by 1200 tokens": None,
    "litellm.ContextWindowExceededError: Context Window exceeded for given call.": None,
}


@pytest.mark.parametrize(("wording", "window"), TOO_LONG.items())
def test_recover_knows_each_providers_too_long_and_the_window_that_it_names(engine, wording, window):
    session = engine.session(f"refused-{crc32(wording.encode())}", window=2_000_000)
    session.view([{"role": "user", "content": RULE}])
    assert session.recover(RuntimeError(wording))
    assert session.status()["window"] == (window or 2_000_000)


@pytest.mark.parametrize(
    "wording",
    [
        "ThrottlingException: Too many tokens, please wait before trying again.",
        "Request too large for this model on tokens per minute: limit 30000",
        "invalid x-api-key",
    ],
)
def test_recover_leaves_other_errors_alone(start, wording):
    assert not start().session.recover(RuntimeError(wording))


@pytest.mark.parametrize(
    "reply",
    [
        {"usage": {"inputTokens": 900, "cacheReadInputTokens": 4_000, "outputTokens": 100}},
        {"metadata": {"usage": {"inputTokens": 4_900, "outputTokens": 100}}},
        {"usageMetadata": {"promptTokenCount": 4_900, "candidatesTokenCount": 100}},
        SimpleNamespace(usage_metadata=SimpleNamespace(prompt_token_count=4_900, candidates_token_count=100)),
        {"message": {"content": "Hi"}, "prompt_eval_count": 4_900, "eval_count": 100},
    ],
)
def test_record_takes_bedrocks_geminis_and_ollamas_usage(start, reply):
    agent = start()
    agent.look()
    agent.session.record(reply)
    assert agent.session.status()["context_tokens"] == 5_000


class Binding:
    """A stand-in for Anthropic's check: thinking is signed with the tools and the messages before it."""

    def __init__(self, session, must_think=False):
        self.session, self.must_think, self.tools = session, must_think, []
        self.history, self.refusals = [{"role": "user", "content": RULE}], 0

    def signature(self, messages):
        def said(message):
            content = message["content"]
            return content if isinstance(content, str) else [b for b in content if b["type"] != "thinking"]

        return str(crc32(json.dumps([self.tools, self.session.tools(), *map(said, messages)]).encode()))

    def refuse(self, wording):
        self.refusals += 1
        raise RuntimeError(wording)

    def send(self, messages):
        self.sent = messages
        listed = [(at, one) for at, one in enumerate(messages) if isinstance(one["content"], list)]
        replies = [(at, one["content"][0]) for at, one in listed if one["role"] == "assistant"]
        for at, block in replies:
            if "signature" in block and block["signature"] != self.signature(messages[:at]):
                self.refuse(
                    "Invalid `signature` in `thinking` block. It is bound to a different conversation."
                )
        if self.must_think and replies and replies[-1][1]["type"] == "tool_use":
            self.refuse("Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
        return {"usage": {"input_tokens": len(json.dumps(messages)) // 4}}

    def work(self, steps, tokens=2_000):
        for _ in range(steps):
            self.session.call(self.send, self.history)
            id = f"call_{len(self.history)}"
            thinking = {"type": "thinking", "thinking": "Hmm.", "signature": self.signature(self.sent)}
            call = {"type": "tool_use", "id": id, "name": "bash", "input": {"command": "make"}}
            result = {"type": "tool_result", "tool_use_id": id, "content": filler(tokens)}
            self.history += [
                {"role": "assistant", "content": [thinking, call]},
                {"role": "user", "content": [result]},
            ]


def test_bound_thinking_outlasts_folds_in_mid_turn_and_a_wrapup_with_a_restart(start, engine):
    model = Binding(start().session)
    model.work(16, 5_000)
    model.session.wrapup(model.history)
    model.work(2)
    model.session = engine.session(model.session.id, window=60_000, max_output=4_000)
    model.work(2)
    assert model.refusals == 0 and "Hmm." in str(model.sent) and "Session record" in str(model.sent)


def test_thinking_that_a_providers_fold_or_new_tools_unbound_is_refused_once(start, engine):
    block = {"type": "compaction", "content": "So far."}
    model = Binding(start(provider=lambda messages: {"content": [block]}).session)
    model.work(20, 3_000)
    assert model.sent[0]["content"] == [block] and model.refusals == 0
    for refusals, tools in (1, []), (1, []), (2, ["another"]):
        model.session, model.tools = engine.session(model.session.id, window=60_000, max_output=4_000), tools
        model.work(2, 100)
        assert model.refusals == refusals and "Hmm." in str(model.sent)


def test_a_provider_that_wants_the_open_turns_thinking_gets_folds_with_no_tail(start):
    model = Binding(start().session, must_think=True)
    model.work(30, 5_000)
    assert model.refusals == 1 and model.session.status()["compactions"]["committed"] >= 3


def test_the_tools_stay_the_same_when_the_daemon_stops(start, scratch):
    with scratch.daemon():
        model = Binding(start(client=Client(scratch.places.data), prune={"tags": True}).session)
        model.work(3)
    model.work(1)
    assert model.refusals == 0 and not model.session.state and len(model.session.tools()) == 3


def test_the_engine_works_after_a_fork_and_leaves_its_parents_alone(tmp_path):
    code = """
import os, signal, sys
from memd.client import Client
client, said = Client(in_process=True), [{"role": "user", "content": "The zeppelin is blue."}]
session = client.session("a")
session.view(said)
if not (child := os.fork()):
    signal.alarm(60)
    session.view(said)
    sys.exit(not session.search("zeppelin"))
print(os.waitpid(child, 0)[1], len(session.search("zeppelin")) > 0)
"""
    assert python("-c", code, folder=tmp_path, TMPDIR=str(tmp_path)).stdout == "0 True\n"
    assert not list(tmp_path.glob("memd-*"))


def test_the_engine_leaves_the_callers_environment_and_collector_alone(start, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    removed, frozen = [], gc.get_freeze_count()
    monkeypatch.setattr(os, "unsetenv", removed.append)
    with Loopback() as model:
        (tmp_path / "config.toml").write_text(f'[model]\nprovider = "anthropic"\nbase_url = "{model.url}"\n')
        with Client(tmp_path, in_process=True) as client:
            start(client=client, strategy="handoff").until("fold", 8_000)
    assert model.requests and not removed and gc.get_freeze_count() == frozen


def test_a_tool_waits_for_a_hung_daemon_no_longer_than_a_view_does(start, scratch):
    with scratch.daemon() as process:
        agent = start(client=Client(scratch.places.data, timeout=2))
        agent.look()
        process.send_signal(signal.SIGSTOP)
        try:
            assert "within 2 seconds" in agent.session.run_tool("search", {"query": "vendor"})
        finally:
            process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(
    ("settings", "in_process", "options"),
    [
        ("[compact]\nobserve_only = true", True, {}),
        ("[compact]\nobserve_only = true", False, {}),
        ('[prune]\ntrigger = "manual"', False, {}),
        ("", False, {"prune": {"trigger": "manual"}}),
    ],
)
def test_what_forbids_a_fold_holds_with_or_without_a_daemon(start, tmp_path, settings, in_process, options):
    (tmp_path / "config.toml").write_text(settings)
    with Client(tmp_path, in_process=in_process) as client:
        agent = start(client=client, **options)
        agent.work(8, 8_000)
        assert agent.look() == agent.history


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_manuals_example_runs_as_written(tmp_path, page):
    text = (Path(__file__).parents[2] / page).read_text()
    example = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    with Loopback(lambda request: Reply("It is on its way.")) as model:
        done = python("-c", example, folder=tmp_path, ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY="none")
    assert (done.stdout, done.stderr) == ("It is on its way.\n", "")
