"""The side request for a hand-over in each real client, against a scripted model that holds it back."""

import pytest

from memd.wire import Wire
from tests.support.answers import LONG
from tests.support.checks import RULE
from tests.support.claude_code import ClaudeCode, prepare
from tests.support.handovers import GOAL, handover, is_side_request
from tests.support.lending import SETUP, claude, codex, shimmed
from tests.support.loopback import Call, Raw, Reply
from tests.support.opencode import OpenCode, OpenCode2
from tests.support.pi import Pi
from tests.support.sandbox import wait_for
from tests.support.side_requests import SlowWriter, assert_handed_over, shell


def case(program, start, name=None):
    return pytest.param(start, marks=pytest.mark.client(program), id=name or program)


def sessions(sandbox):
    return Wire(sandbox.places.socket).get("/v1/status")["sessions"]


@pytest.fixture
def writer(sandbox, model):
    model.script = SlowWriter(lambda: any(session["handover_written"] for session in sessions(sandbox)))
    return model.script


CLAUDE, CODEX, PI = case("claude", claude), case("codex", codex), case("pi", shimmed(Pi))
OPENCODE, OPENCODE_2 = case("opencode", shimmed(OpenCode)), case("opencode2", shimmed(OpenCode2))
PI_WITH_ANTHROPIC = case("pi", shimmed(Pi, api="anthropic-messages"), "pi with anthropic")


@pytest.fixture
def work(request, sandbox, model, writer):
    say = request.param(sandbox, model)
    sandbox.serve()
    return lambda: say(f"{RULE} Now check every record.")


@pytest.mark.parametrize("work", [CLAUDE, CODEX, PI, PI_WITH_ANTHROPIC, OPENCODE, OPENCODE_2], indirect=True)
def test_the_sessions_own_model_writes_the_handover_beside_the_agent(sandbox, writer, work):
    work()
    assert_handed_over(writer)
    assert writer.others == []
    (session,) = sessions(sandbox)
    assert session["handover"] == "side request"
    assert "own model" in sandbox.report("doctor")["hosts"][0]["handover"]
    side = writer.sides[0]
    for name in "x-session-affinity", "session-id", "session_id", "anthropic-beta", "authorization":
        assert side.headers.get(name) == writer.repeated(side).headers.get(name)


@pytest.mark.parametrize("work", [CLAUDE, PI, OPENCODE, OPENCODE_2], indirect=True)
def test_a_tool_that_is_called_in_its_place_never_runs_and_span_jobs_take_over(sandbox, writer, work):
    writer.refuse = lambda request: Reply("Let me look first.", (shell(request, "touch ran"),))
    writer.is_done = lambda: len(writer.others) > 1
    work()
    assert len(writer.sides) >= 2
    assert not (sandbox.project / "ran").exists()
    (session,) = sessions(sandbox)
    summary = sandbox.report("compact", session["id"], "--tail-tokens", "0")["summary"]
    assert LONG in summary or GOAL in summary
    assert "Let me look" not in summary + writer.turns[-1].text


@pytest.mark.parametrize("work", [CLAUDE, PI], indirect=True)
def test_the_login_is_left_alone_after_the_first_sign_of_a_quota(sandbox, writer, work):
    limit = {
        "type": "error",
        "error": {"type": "rate_limit_error", "message": "Your usage limit is reached."},
    }
    writer.refuse = lambda request: Raw(429, limit, {"x-should-retry": "false"})
    writer.is_done = lambda: writer.sides and len(writer.turns[-1].raw) > len(writer.sides[0].raw) + 16_000
    work()
    assert (len(writer.sides), writer.others) == (1, [])
    assert "quota" in sandbox.report("status")["model"]["last_error"]


@pytest.mark.client("claude")
def test_claude_code_hands_over_for_a_subagent_and_after_a_turn(sandbox, model):
    def script(request):
        is_subagent = "Audit the shelves." in "".join(i.text for i in request.items if i.role == "user")
        if is_side_request(request):
            return Reply(handover(goal="The shelves are being audited." if is_subagent else GOAL))
        # Only a session that has cost much can afford a hand-over that no threshold needs.
        usage = 150_000 if is_subagent else 700_000 + 3_000 * len(model.requests)
        if not (steps := plans[is_subagent]) or not request.tools:
            wait_for(lambda: not is_subagent or written() == {True})
            return Reply("Done.", usage=usage)
        return Reply("Carrying on.", (steps.pop(0)(request),), usage=usage)

    def written():
        return {bool(session["parent"]) for session in sessions(sandbox) if session["handover_written"]}

    def step(request):
        return shell(request, "seq -f 'nothing unusual in record %g' 300")

    task = {"description": "Audit", "prompt": "Audit the shelves.", "run_in_background": False}
    plans = {True: [step] * 3, False: [lambda _: Call("Agent", task), *[step] * 45]}
    model.script = script
    prepare(sandbox, model)
    sandbox.run(*SETUP)
    sandbox.serve()
    client = ClaudeCode(sandbox)
    client.say(RULE)
    wait_for(lambda: written() == {True, False})
    client.say("/compact")
    client.say("Go on.")
    assert GOAL in model.requests[-1].text and "being audited" not in model.requests[-1].text
