"""The Claude Agent SDK, with the Claude Code that it bundles, against a scripted model."""

import asyncio

import pytest

from memd.client.frameworks.claude_agent_sdk import plugin
from tests.support import frameworks
from tests.support.checks import RULE, assert_sound
from tests.support.claude_code import FULL, prepare
from tests.support.frameworks import PNG, PNG_TEXT
from tests.support.frameworks.clerk import results_in
from tests.support.loopback import Call, Reply
from tests.support.sandbox import why_not
from tests.support.worker import tokens_in

sdk = pytest.importorskip("claude_agent_sdk")
pytestmark = pytest.mark.skipif(bool(why_not("claude")), reason=str(why_not("claude")))


def step(number, picture, full):
    lines = f"seq -f 'step {number} found nothing in record %g' 400"
    calls = Call("Bash", {"command": lines}), Call("Read", {"file_path": str(picture)})
    return lambda request: Reply("", calls, "What next?", FULL if full else tokens_in(request))


def test_the_plugin_serves_three_compactions_and_recalls_what_they_left_out(sandbox, model, clerk):
    prepare(sandbox, model)
    settings = sandbox.home / ".claude" / "settings.json"
    before, picture = settings.read_text(), sandbox.project / "harbour.png"
    picture.write_bytes(PNG)
    sandbox.serve()
    clerk.release.set()
    model.script = lambda request: clerk(request) if request.tools else Reply("Trial")
    clerk.steps.extend(step(number, picture, number % 7 == 0) for number in range(1, 22))
    clerk.call(Call("mcp__memd__search", {"query": '"step 1 found"'}))

    async def run():
        tools = ["Bash", "Read", "mcp__memd__search"]
        options = sdk.ClaudeAgentOptions(plugins=[plugin()], allowed_tools=tools, cwd=sandbox.project)
        return [message async for message in sdk.query(prompt=RULE, options=options)]

    with frameworks.isolated(sandbox):
        messages = asyncio.run(run())

    assert messages[-1].result == "Done."
    assert sum(getattr(message, "subtype", "") == "compact_boundary" for message in messages) == 3
    assert len(clerk.folds) == 3
    for request in clerk.folds:
        assert_sound(request)
        assert PNG_TEXT[:12] in request.raw.decode()
    assert not any("Respond with TEXT ONLY" in request.text for request in model.requests)
    assert "step 1 found nothing" in results_in(clerk.turns[-1])[-1]
    assert settings.read_text() == before
