"""A small agent that answers questions about a folder, with memd keeping it inside its window.

    ANTHROPIC_API_KEY=... python examples/agent.py "Which module parses the configuration?"

It runs memd's engine in its own process. With `Client()` it would use the daemon.
"""

import sys
from pathlib import Path

from anthropic import Anthropic

from memd.client import Client

MODEL, WINDOW, MAX_OUTPUT = "claude-haiku-5-5", 200_000, 8_000
READ = {
    "name": "read",
    "description": "Read a file, or list a folder, under the current one.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


def read(path):
    target = Path(path).resolve()
    if not target.is_relative_to(Path.cwd()) or not target.exists():
        return "There is no such file here."
    if target.is_dir():
        return "\n".join(sorted(child.name for child in target.iterdir()))
    return target.read_text(errors="replace")


def answer(question, anthropic, session):
    def send(messages):
        tools = [READ, *session.tools()]
        return anthropic.messages.create(model=MODEL, max_tokens=MAX_OUTPUT, tools=tools, messages=messages)

    def run(call):
        text = read(call.input["path"]) if call.name == "read" else session.run_tool(call.name, call.input)
        return {"type": "tool_result", "tool_use_id": call.id, "content": text}

    history = [{"role": "user", "content": question}]
    while True:
        reply = session.call(send, history)
        history.append({"role": "assistant", "content": reply.content})
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in reply.content if block.type == "text")
        history.append({"role": "user", "content": [run(call) for call in calls]})


if __name__ == "__main__":
    with Client(in_process=True) as memd:
        session = memd.session(
            "example",
            window=WINDOW,
            max_output=MAX_OUTPUT,
            after_compaction=lambda state: print(state["notice"], file=sys.stderr),
        )
        print(answer(" ".join(sys.argv[1:]) or "What is in this folder?", Anthropic(), session))
