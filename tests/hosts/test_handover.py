"""The side request for a hand-over in each real client, against a scripted model that holds it back."""

import pytest

from memd.hosts.codex.gateway_config import GatewayConfig, is_listening
from memd.wire import Wire
from tests.support.answers import LONG
from tests.support.checks import RULE
from tests.support.claude_code import ClaudeCode, prepare
from tests.support.codex import Codex
from tests.support.handovers import GOAL
from tests.support.loopback import Raw, Reply
from tests.support.opencode import OpenCode, OpenCode2
from tests.support.pi import Pi
from tests.support.sandbox import wait_for
from tests.support.side_requests import SlowWriter, assert_handed_over, shell

WINDOW, OUTPUT = 60_000, 8_000
SETUP = ("memd", "setup", "--yes", "--no-service", "--offline", "--model", "host")


def claude(sandbox, model):
    prepare(sandbox, model)
    sandbox.env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "6"
    sandbox.run(*SETUP)
    return lambda text: ClaudeCode(sandbox).say(text)


def codex(sandbox, model):
    client = Codex(sandbox, model)
    client.config.write_text(f"model_auto_compact_token_limit = 48000\n{client.config.read_text()}")
    sandbox.run(*SETUP, "--gateway")
    sandbox.start("memd", "gateway")
    wait_for(lambda: is_listening(GatewayConfig.load(sandbox.places.gateway).port))
    return client.say


def shimmed(kind, **options):
    def start(sandbox, model):
        client = kind(sandbox, model, WINDOW, OUTPUT, **options)
        sandbox.run(*SETUP, client.name)
        return client.say

    return start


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
