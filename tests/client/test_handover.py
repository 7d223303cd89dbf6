"""A program's own model writes the hand-over, through the real SDKs."""

import asyncio
import json
from itertools import product
from uuid import uuid4

import anthropic
import openai
import pytest

from memd.client import AsyncClient, Client
from tests.support.checks import RULE
from tests.support.daemon import Daemon
from tests.support.handovers import GOAL, handover
from tests.support.loopback import Loopback, Raw, Reply
from tests.support.side_requests import SlowWriter, assert_handed_over, shell

OPTIONS = {"window": 50_000, "max_output": 4_000}
SCHEMA = {"type": "object"}


def output_of(arguments):
    _, line, count = arguments["command"].split("'")
    return "\n".join(line.replace("%g", str(n)) for n in range(int(count)))


class Messages:
    def __init__(self, url, sdk=anthropic.Anthropic):
        self.create = sdk(base_url=url, api_key="none", max_retries=0).messages.create

    def send(self, messages):
        tools = [{"name": "bash", "input_schema": SCHEMA}]
        return self.create(model="scripted", max_tokens=4_000, system="Work.", tools=tools, messages=messages)

    def round(self, reply):
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": output_of(c.input)} for c in calls]
        return results and [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]


class Chat:
    def __init__(self, url):
        self.sdk = openai.OpenAI(base_url=url, api_key="none", max_retries=0)

    def send(self, messages):
        tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
        return self.sdk.chat.completions.create(model="scripted", tools=tools, messages=messages)

    def round(self, reply):
        message = reply.choices[0].message
        outputs = {
            call.id: output_of(json.loads(call.function.arguments)) for call in message.tool_calls or ()
        }
        results = [{"role": "tool", "tool_call_id": id, "content": text} for id, text in outputs.items()]
        return results and [message, *results]


class Responses(Chat):
    def send(self, messages):
        tools = [{"type": "function", "name": "bash", "parameters": SCHEMA}]
        return self.sdk.responses.create(model="scripted", tools=tools, input=messages)

    def round(self, reply):
        calls = [item for item in reply.output if item.type == "function_call"]
        outputs = {call.call_id: output_of(json.loads(call.arguments)) for call in calls}
        results = [
            {"type": "function_call_output", "call_id": id, "output": out} for id, out in outputs.items()
        ]
        return results and [*reply.output, *results]


@pytest.fixture(scope="module")
def daemon():
    with Daemon("") as box:
        yield box


@pytest.fixture
def id():
    return uuid4().hex


@pytest.fixture
def model(daemon, id):
    with Loopback(SlowWriter(lambda: daemon.listed(id)["handover_written"])) as server:
        server.script.pause = 0.01
        yield server


def work(session, api, asks=True):
    history = [{"role": "user", "content": f"{RULE} Now check every record."}]
    while added := api.round(session.call(api.send, history)):
        if asks:
            session.hand_over(api.send)
        history += added


@pytest.mark.parametrize("api", [Messages, Chat, Responses])
def test_the_programs_own_send_writes_the_handover_beside_its_loop(daemon, model, id, api):
    work(Client(daemon.places.data).session(id, **OPTIONS), api(model.url))
    assert_handed_over(model.script)
    assert daemon.listed(id)["handover"] == "side request"
    assert GOAL in daemon.get(id, "memory")["text"]


def test_so_does_a_coroutine(daemon, model, id):
    async def work():
        session = AsyncClient(daemon.places.data).session(id, **OPTIONS)
        api, history = Messages(model.url, anthropic.AsyncAnthropic), [{"role": "user", "content": RULE}]
        while added := api.round(await session.call(api.send, history)):
            await session.hand_over(api.send)
            history += added

    asyncio.run(work())
    assert_handed_over(model.script)


def test_a_program_that_does_not_ask_makes_no_side_request(daemon, model, id):
    work(Client(daemon.places.data).session(id, **OPTIONS), Messages(model.url), asks=False)
    assert model.script.compacted and model.script.sides == []
    assert daemon.listed(id)["handover"] is None


BAD_ANSWERS = {
    "a tool call": lambda request: Reply(handover(), (shell(request, "true"),)),
    "cut off": lambda request: Reply(handover(), stop="max_output_tokens"),
    "an error": lambda request: Raw(500, {"error": {"message": "No."}}),
}


@pytest.mark.parametrize(
    ("api", "kind"), [*product([Messages, Chat, Responses], ["a tool call", "cut off"]), (Chat, "an error")]
)
def test_an_answer_of_no_use_leaves_the_fold_to_code(daemon, model, id, api, kind):
    model.script.refuse = BAD_ANSWERS[kind]
    work(Client(daemon.places.data).session(id, **OPTIONS), api(model.url))
    assert 1 <= len(model.script.sides) <= 4
    assert RULE in model.script.compacted.text and GOAL not in model.script.compacted.text
    assert not daemon.listed(id)["handover_written"]


def test_with_the_daemon_away_nothing_is_asked(tmp_path, model):
    session, api = Client(tmp_path).session("alone", **OPTIONS), Messages(model.url)
    session.call(api.send, [{"role": "user", "content": RULE}])
    assert session.hand_over(api.send) is False
