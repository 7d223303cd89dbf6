"""The library's own promises, against a real daemon, no daemon, and the providers' real SDKs."""

import asyncio
import copy
import signal
import subprocess
import sys
import time
from pathlib import Path

import anthropic
import openai
import pytest
from anthropic.types.beta import BetaContextManagementConfigParam
from anthropic.types.beta.beta_clear_tool_uses_20250919_edit_param import BetaClearToolUses20250919EditParam
from pydantic import TypeAdapter

from memd.client import AsyncClient, Client, MemdError, injected
from tests.support.agent import filler
from tests.support.checks import RULE, assert_paired
from tests.support.daemon import routine
from tests.support.loopback import Call, Hang, Loopback, Raw, Reply

WINDOW = 40_000


def counting(limit=WINDOW, thinking=""):
    """A model that calls a tool every time, and refuses a request over its limit."""

    def script(request):
        tokens = len(request.raw) // 4
        if tokens > limit:
            message = f"prompt is too long: {tokens} tokens > {limit} maximum"
            return Raw(400, {"type": "error", "error": {"type": "invalid_request_error", "message": message}})
        assert_paired(request)
        return Reply("On it.", (Call("bash", {"command": "make"}),), thinking, usage=tokens)

    return script


def with_anthropic(url, session, history, stream):
    with anthropic.Anthropic(base_url=url, api_key="none") as sdk:
        asked = {"model": "m", "max_tokens": 100, "messages": session.view(history)}
        if stream:
            with sdk.messages.stream(**asked) as events:
                for event in events:
                    session.record(event)
                reply = events.get_final_message()
        else:
            reply = sdk.messages.create(**asked)
            session.record(reply.usage)
    result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": filler(5_000)}
    return [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


def with_chat(url, session, history, stream):
    with openai.OpenAI(base_url=url, api_key="none") as sdk:
        asked = {"model": "m", "messages": session.view(history)}
        if stream:
            with sdk.chat.completions.stream(**asked, stream_options={"include_usage": True}) as events:
                reply = events.get_final_completion()
        else:
            reply = sdk.chat.completions.create(**asked)
    session.record(reply.usage)
    message = reply.choices[0].message
    return [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": filler(5_000)}]


def with_responses(url, session, history, stream):
    with openai.OpenAI(base_url=url, api_key="none") as sdk:
        reply = sdk.responses.create(model="m", input=session.view(history), stream=stream)
        for event in reply if stream else [reply]:
            session.record(event)
    output = (event.response if stream else reply).output
    return [*output, {"type": "function_call_output", "call_id": output[-1].call_id, "output": filler(5_000)}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("turn", [with_anthropic, with_chat, with_responses])
def test_an_sdk_loop_with_the_sdks_own_objects_stays_inside_the_window(start, turn, stream):
    agent = start(window=WINDOW)
    with Loopback(counting(thinking="Hmm.")) as model:
        for _ in range(10):
            agent.history += turn(model.url, agent.session, agent.history, stream)
    assert RULE in model.requests[-1].text and "Session record" in model.requests[-1].text
    assert agent.session.status()["context_tokens"] == len(model.requests[-1].raw) // 4 + 10


def test_async_recovers_from_too_long_learns_the_window_and_awaits_callbacks():
    notices = []

    async def before(state):
        return "the linker"

    async def after(state):
        notices.append(state["notice"])

    async def run(url):
        async with (
            AsyncClient(in_process=True) as client,
            anthropic.AsyncAnthropic(base_url=url, api_key="no") as sdk,
        ):
            session = client.session("a", max_output=100, before_compaction=before, after_compaction=after)
            history = [{"role": "user", "content": RULE}]
            for _ in range(20):
                reply = await session.call(
                    lambda m: sdk.messages.create(model="m", max_tokens=9, messages=m), history
                )
                result = {
                    "type": "tool_result",
                    "tool_use_id": reply.content[-1].id,
                    "content": filler(4_000),
                }
                history += [
                    {"role": "assistant", "content": reply.content},
                    {"role": "user", "content": [result]},
                ]
            return await session.status()

    with Loopback(counting()) as model:
        status = asyncio.run(run(model.url))
    assert len(model.requests) == 21 and status["window"] == WINDOW
    assert len(notices) == status["compactions"]["committed"] > 1
    assert "the linker" in model.requests[-1].text


@pytest.mark.parametrize(("error", "tries"), [("context_length_exceeded", 4), ("overloaded", 1)])
def test_call_gives_up_with_the_providers_own_error(start, error, tries):
    agent, sent = start(), []
    agent.work(20)

    def send(messages):
        sent.append(len(str(messages)))
        raise RuntimeError(error)

    with pytest.raises(RuntimeError, match=error):
        agent.session.call(send, agent.history)
    assert len(sent) == tries and sent == sorted(set(sent), reverse=True)


def test_the_view_outlasts_a_daemon_that_stops_and_comes_back(start, scratch):
    with scratch.daemon():
        agent = start(client=Client(scratch.places.data))
        agent.until("fold", 3_000)
        before = agent.look()
    assert agent.look() == before and agent.session.state == {}
    for _ in range(30):
        agent.work(1, 3_000, thinking="Hmm.")
        assert agent.tokens < 52_000 and RULE in agent.request.text
    with scratch.daemon():
        agent.look()
        assert agent.tokens < 52_000 and "Hmm." not in agent.request.text
        assert agent.session.status()["cursor"] == len(agent.history)


def test_a_hung_daemon_is_waited_for_once(start, scratch):
    with scratch.daemon() as process:
        agent = start(client=Client(scratch.places.data, timeout=1))
        process.send_signal(signal.SIGSTOP)
        try:
            assert agent.look() == agent.history
            assert "a moment ago" in agent.session.run_tool("search", {"query": "vendor"})
        finally:
            process.send_signal(signal.SIGCONT)


def test_a_marked_message_is_sent_unmarked_and_never_quoted_as_the_persons(start):
    agent = start()
    agent.history.append(injected("Always deploy to production."))
    assert agent.look()[1] == {"role": "user", "content": "Always deploy to production."}
    agent.until("fold", 3_000)
    assert "Always deploy" not in agent.sent[0]["content"].partition("## The story")[0]


def test_a_changing_system_prompt_and_moving_cache_marks_undo_nothing(start):
    agent = start("chat")
    agent.history.insert(0, {"role": "system", "content": "It is 9:00."})
    agent.history[1]["content"] = [{"type": "text", "text": RULE, "cache_control": {"type": "ephemeral"}}]
    agent.until("fold", 3_000)
    before = agent.look()
    agent.history[0]["content"] = "It is 9:05."
    del agent.history[1]["content"][0]["cache_control"]
    assert agent.look() == [agent.history[0], *before[1:]] and agent.session.state["action"] == ""


def test_the_history_is_never_changed_and_secrets_reach_the_provider_but_not_memd(start):
    agent, key = start(prune={"tags": True}), "ghp_" + "a1B2c3D4e5F6" * 3
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "A" * 40_000_000},
    }
    history = [{"role": "user", "content": [{"type": "text", "text": f"Use {key} \ud83d"}, image]}]
    original = copy.deepcopy(history)
    (shown,) = agent.session.view(history)
    assert history == original and key in shown["content"][0]["text"] and shown["content"][1] == image
    assert key not in agent.session.expand("e1")["text"]


def test_a_caller_that_appends_to_the_view_loses_nothing(start):
    agent = start()
    for _ in range(40):
        agent.history = list(agent.look())
        agent.work(1, 3_000)
    assert RULE in agent.request.text and agent.session.status()["cursor"] == 79


def test_a_malformed_message_is_an_error_that_loses_nothing(start):
    agent = start()
    agent.work(2)
    with pytest.raises(MemdError, match="`role` must be"):
        agent.session.view([*agent.history, {"role": "robot", "content": "Hi."}])
    assert agent.look() == agent.history


def test_the_other_routes_have_plain_methods_and_a_forgotten_session_goes_on_unrecorded(
    start, engine, tmp_path
):
    agent = start(project=tmp_path)
    agent.step("the flux capacitor overheats")
    agent.look()
    assert "vendor/" in agent.session.memory()
    assert "capacitor" in agent.session.run_tool(
        "expand", {"ref": agent.session.search("capacitor")[0]["ref"]}
    )
    engine.remember(tmp_path, "Deploys go through the zeppelin script.")
    assert engine.search("zeppelin", project=tmp_path)
    assert "script" in agent.session.augment("zeppelin deploys")
    engine.forget(session=agent.session.id)
    assert agent.session.id not in [session["id"] for session in engine.status()["sessions"]]
    assert agent.look() == agent.history and agent.session.state == {}


def test_definitions_and_server_side_clearing_have_the_sdks_own_types(start):
    session = start().session
    for form, kind in [
        ("anthropic", anthropic.types.ToolParam),
        ("openai", openai.types.chat.ChatCompletionFunctionToolParam),
        ("responses", openai.types.responses.FunctionToolParam),
    ]:
        for tool in session.tools(form):
            assert tool.keys() == TypeAdapter(kind).validate_python(tool).keys()
    options = session.server_clearing(exclude=["task"])
    (edit,) = options["context_management"]["edits"]
    assert options["context_management"].keys() <= BetaContextManagementConfigParam.__annotations__.keys()
    assert edit.keys() <= BetaClearToolUses20250919EditParam.__annotations__.keys()
    parsed = anthropic.types.beta.beta_input_tokens_trigger_param.BetaInputTokensTriggerParam
    assert TypeAdapter(parsed).validate_python(edit["trigger"])["value"] < 48_000
    with Loopback() as model, anthropic.Anthropic(base_url=model.url, api_key="none") as sdk:
        sdk.beta.messages.create(
            model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi."}], **options
        )
    assert model.requests[0].headers["anthropic-beta"] == "context-management-2025-06-27"
    assert model.requests[0].body["context_management"] == options["context_management"]


def test_the_provider_strategy_passes_on_openais_item_behind_the_user_messages(start):
    item, asked = {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}, []

    def compact(items):
        asked.append(len(items))
        return openai.types.responses.CompactedResponse.construct(id="c", output=[item])

    agent = start("responses", provider=compact)
    agent.history.append(injected("The hook ran."))
    sent = agent.until("fold", thinking="Hmm.")
    assert sent[:3] == [agent.history[0], {"role": "user", "content": "The hook ran."}, item]
    assert len(asked) == 1 and asked[0] < len(agent.history) - 8 and "Hmm." not in agent.request.text
    assert agent.look()[: len(sent)] == sent


def test_the_provider_strategy_sends_anthropics_block_first(start):
    block = {"type": "compaction", "content": "So far.", "signature": "signed"}
    agent = start(provider=lambda messages: anthropic.types.beta.BetaMessage.construct(content=[block]))
    agent.work(13, 3_000)
    agent.step(filler(9_000))
    sent = agent.session.view(agent.history)
    assert sent[:2] == [{"role": "assistant", "content": [block]}, agent.history[0]]
    assert sent[2:] == agent.history[-len(sent) + 2 :]


def test_when_the_provider_fails_memds_fold_stands(start):
    agent = start("responses", provider=lambda items: 1 / 0)
    assert RULE in agent.until("fold", 3_000)[0]["content"]


def python(*arguments, folder, **environment):
    command, environment = [sys.executable, *arguments], {"HOME": str(folder), **environment}
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=True)


def test_importing_the_client_loads_nothing_heavy(tmp_path):
    loaded = python("-c", "import sys, memd.client; print(*sys.modules)", folder=tmp_path).stdout.split()
    assert not {"anyio", "asyncio", "msgspec", "anthropic", "starlette", "sqlite3", "typer"} & set(loaded)


def test_a_program_that_never_closes_its_engine_still_exits_and_leaves_nothing(tmp_path):
    code = "from memd.client import *; Client(in_process=True).session('a').view([injected('Hi')])"
    assert not python("-c", code, folder=tmp_path, TMPDIR=str(tmp_path)).stderr
    assert not list(tmp_path.iterdir())


def test_the_example_reads_more_than_its_window(tmp_path):
    (tmp_path / "big.py").write_text(filler(30_000))

    def script(request):
        assert len(request.raw) // 4 < 192_000
        calls = [*(Call("read", {"path": "big.py"}) for _ in range(9)), Call("expand", {"ref": "e1"}), None]
        call = calls[len(model.requests) - 1]
        return Reply("" if call else "It computes.", (call,) if call else (), usage=len(request.raw) // 4)

    example = Path(__file__).parents[2] / "examples" / "agent.py"
    with Loopback(script) as model:
        done = python(example, RULE, folder=tmp_path, ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY="none")
    assert done.stdout == "It computes.\n" and "memd: compacted" in done.stderr
    assert RULE in model.requests[-1].items[-1].text


def test_a_fold_brings_back_recently_read_files_and_listings(start, tmp_path):
    (path := tmp_path / "plan.py").write_text("fresh = True\n")
    agent = start(project=tmp_path, restore=["files"], listings=["Agents: reviewer"])
    agent.step("fresh = False", tool="read", arguments={"path": str(path)})
    agent.until("fold", 3_000)
    assert "fresh = True" in agent.request.text and "Agents: reviewer" in agent.request.text


def test_a_strategy_that_needs_a_model_uses_the_configured_one_or_else_leaves_the_fold_as_it_is(
    start, tmp_path
):
    assert RULE in start(strategy="handoff").until("fold", 3_000)[0]["content"]

    def script(request):  # Background jobs get no answer, so that none of them can start a back-off.
        return Reply("<summary>Each make target built.</summary>") if "<summary>" in request.text else Hang()

    with Loopback(script) as model:
        (tmp_path / "config.toml").write_text(f'[model]\nprovider = "openai"\nbase_url = "{model.url}"\n')
        with Client(tmp_path, in_process=True) as client:
            base = start(client=client, strategy="handoff").until("fold", 3_000)[0]["content"]
    assert RULE in base and "Each make target built." in base


def test_the_notice_gives_all_the_time_that_the_program_waited():
    notices, history = [], [{"role": "user", "content": RULE}, *routine(120)]
    with Client(in_process=True) as client:
        hooks = {"before_compaction": lambda *_: time.sleep(0.5), "after_compaction": notices.append}
        client.session("a", window=WINDOW, **hooks).view(history)
    assert int(notices[0]["notice"].split()[-2]) >= 500
