"""Shims and hooks as the release installed them, against the present daemon."""

import json
from subprocess import PIPE

import pytest

from tests.released import FIXTURES, ROOT
from tests.support import transcripts
from tests.support.checks import RULE, assert_sound
from tests.support.claude_code import FULL, ClaudeCode, prepare
from tests.support.loopback import Call, Loopback, Reply
from tests.support.opencode import OpenCode
from tests.support.pi import Pi
from tests.support.sandbox import Sandbox, wait_for, why_not
from tests.support.worker import Worker, tokens_in

INSTALLED = FIXTURES / "installed"
WINDOW, OUTPUT = 60_000, 8_000
HOOKS = {"claude-code": "claude-code/memd/hooks/hooks.json", "codex": "codex/hooks.json"}


@pytest.fixture
def model():
    with Loopback() as server:
        yield server


@pytest.fixture
def sandbox(request):
    """A running daemon, beside the real client that the test names in `pytest.mark.client`."""
    (client,) = request.node.get_closest_marker("client").args
    if reason := why_not(client):
        pytest.skip(reason)
    with Sandbox(client) as box:
        box.serve()
        yield box


def installed(box, source):
    return source.read_text().replace(ROOT, str(box.root))


def install(box, source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(installed(box, source))


def committed(box):
    return sum(session["compactions"]["committed"] for session in box.report("status")["sessions"])


@pytest.mark.parametrize(
    "kind", [pytest.param(it, marks=pytest.mark.client(it.name)) for it in (Pi, OpenCode)]
)
def test_a_released_shim_is_served_a_compaction(sandbox, model, kind):
    client = kind(sandbox, model, WINDOW, OUTPUT)
    install(sandbox, INSTALLED / kind.name / "memd.js", client.shim)
    model.script = worker = Worker(WINDOW)
    worker.plan(24)
    assert client.say(f"{RULE} Now check every record.") == "Done."

    assert_sound(worker.after_compactions[0])
    assert RULE in client.summaries[0]
    assert (worker.overflows, worker.asides) == (0, [])
    assert "stepped aside" not in client.shown
    assert committed(sandbox) == len(client.summaries)


@pytest.mark.client("claude")
@pytest.mark.parametrize("hint_headers", [True, False])
def test_the_released_mod_is_served_a_compaction(sandbox, model, hint_headers):
    prepare(sandbox, model)
    if hint_headers:  # As against Anthropic's own endpoint, where the mod takes another route.
        sandbox.env["CLAUDE_CODE_GATEWAY_HINT_HEADERS"] = "1"
    for source in filter(lambda path: path.is_file(), (INSTALLED / "claude-code").rglob("*")):
        install(sandbox, source, sandbox.places.data / source.relative_to(INSTALLED))
    sandbox.run("claude", "plugin", "marketplace", "add", str(sandbox.places.data / "claude-code"))
    sandbox.run("claude", "plugin", "install", "memd@memd")

    def step(request):
        number = len(model.requests)
        if number > 9:
            return Reply("Done.", usage=tokens_in(request))
        call = Call("Bash", {"command": f"seq -f 'step {number} found nothing unusual in record %g' 240"})
        return Reply("Carrying on.", (call,), "What next?", FULL if number == 9 else tokens_in(request))

    model.script = step
    claude = ClaudeCode(sandbox)
    assert claude.say(f"{RULE} Now check every record.")["result"] == "Done."
    claude.quit()

    assert (len(claude.compactions), len(model.requests)) == (1, 10)  # None asked for a summary.
    assert_sound(model.requests[-1])
    assert wait_for(lambda: committed(sandbox)) == 1


@pytest.mark.parametrize(
    ("host", "format"), [("claude-code", transcripts.ClaudeCode), ("codex", transcripts.Codex)]
)
def test_the_released_hook_commands_are_answered(memd, host, format):
    hooks = json.loads(installed(memd, INSTALLED / HOOKS[host]))["hooks"]
    path = transcripts.sample(format).save(memd.root, "trial")
    memd.wire.post("/v1/projects/memory", project=transcripts.PROJECT, text="The tests need Redis.")

    def fire(name, **event):
        event |= {"hook_event_name": name, "session_id": "trial", "transcript_path": str(path)}
        hook = memd.start("sh", "-c", hooks[name][0]["hooks"][0]["command"], stdin=PIPE, stdout=PIPE)
        printed, _ = hook.communicate(json.dumps(event | {"cwd": transcripts.PROJECT}))
        assert hook.returncode == 0
        return json.loads(printed).get("hookSpecificOutput", {}).get("additionalContext", "")

    assert "The tests need Redis." in fire("SessionStart", source="startup")
    fire("UserPromptSubmit", prompt="Carry on.")
    assert memd.listed("trial")["host"] == host
    assert "Never round before tax." in fire("SessionStart", source="compact")
