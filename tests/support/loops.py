"""A program's own loop through each real SDK, whose one tool prints what `SlowWriter` asks for."""

import json

import anthropic
import openai

from tests.support.checks import RULE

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


def work(session, api, asks=True):
    history = [{"role": "user", "content": f"{RULE} Now check every record."}]
    while added := api.round(session.call(api.send, history)):
        if asks:
            session.hand_over(api.send)
        history += added
