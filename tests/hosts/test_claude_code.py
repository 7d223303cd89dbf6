"""The real Claude Code, with memd's plugin in it, against a scripted model."""

import json
import re
from collections import deque
from contextlib import nullcontext
from pathlib import Path

import pytest

from memd.core.text.marker import compaction_id_in
from tests.support.checks import RULE, assert_paired, assert_sound
from tests.support.claude_code import FULL, ClaudeCode, at_the_keyboard, log_in, manage, prepare, use_cloud
from tests.support.loopback import Call, Raw, Reply
from tests.support.sandbox import wait_for
from tests.support.terminal import needs_tmux
from tests.support.worker import NATIVE_SUMMARY, tokens_in

pytestmark = pytest.mark.client("claude")


class Agent:
    """Takes the steps that it is given, and notes what it was asked that was no step."""

    def __init__(self):
        self.steps = deque()  # Each is a function from the request to a reply.
        self.turns = []
        self.after_compactions = []
        self.summarising = []
        self._done = 0

    def call(self, *calls, full=False):
        def step(request):
            return Reply("Carrying on.", calls, "What next?", FULL if full else tokens_in(request))

        self.steps.append(step)

    def work(self, steps, full=False):
        """Each step prints about 2,500 tokens, from two calls at once."""
        for left in reversed(range(steps)):
            self._done += 1
            halves = (f"seq -f 'step {self._done} found nothing in {half} record %g' 120" for half in "ab")
            self.call(*map(bash, halves), full=full and not left)

    def __call__(self, request):
        if not request.tools:
            return Reply("Trial")
        if "Respond with TEXT ONLY" in request.text:
            self.summarising.append(request)
            return Reply(f"<summary>{NATIVE_SUMMARY}</summary>")
        if plans_in(request) and (not self.turns or plans_in(request) != plans_in(self.turns[-1])):
            self.after_compactions.append(request)
        self.turns.append(request)
        return self.steps.popleft()(request) if self.steps else Reply("Done.", usage=tokens_in(request))


def bash(command):
    return Call("Bash", {"command": command})


def plans_in(request):
    return [plan for item in request.items if (plan := compaction_id_in(item.text))]


def results_in(request):
    return [item.text for item in request.items if item.kind == "result"]


def told(claude):
    return [event["text"] for event in claude.events if event.get("subtype") == "ui_log"]


def tally(sandbox):
    return next(one for one in sandbox.report("status")["sessions"] if not one["parent"])["compactions"]


@pytest.fixture
def agent(sandbox, model):
    prepare(sandbox, model)
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
    model.script = Agent()
    return model.script


def test_three_compactions_need_no_summariser_and_the_session_outlives_memd(sandbox, agent):
    sandbox.serve()
    for _ in range(3):
        agent.work(9, full=True)
    claude = ClaudeCode(sandbox)
    assert claude.say(f"{RULE} Now check every record.")["result"] == "Done."
    claude.quit()

    assert len(agent.after_compactions) == len(claude.compactions) == 3, told(claude)
    for last, request in zip((9, 18, 27), agent.after_compactions, strict=True):
        assert_sound(request)
        kept = [int(text.split()[1]) for text in results_in(request)]
        assert last - 8 < kept[0] and kept == sorted([*range(kept[0], last + 1)] * 2)
        assert "<memd-context>" not in request.text
    assert len(told(claude)) == 3
    assert all(re.fullmatch(r"compacted 99\dK to \d+K tokens in \d+ ms", line) for line in told(claude))
    wait_for(lambda: tally(sandbox)["committed"] == 3)

    def resume():
        again = ClaudeCode(sandbox, "--resume", claude.id)
        assert again.say("Is that all?")["result"] == "Done."
        again.quit()
        assert_sound(agent.turns[-1])
        assert results_in(agent.turns[-1]) == results_in(agent.after_compactions[-1])
        assert not again.compactions
        return next(event["tools"] for event in again.events if event.get("subtype") == "init")

    assert "mcp__memd__search" in resume()
    sandbox.run("memd", "uninstall", "--yes")
    assert "mcp__memd__search" not in resume()
    assert agent.summarising == []


def test_the_agent_gets_a_collapsed_detail_back_and_only_from_its_own_session(sandbox, agent):
    def expand(request):
        reference = re.search(r"\[([es]\d+)\]", results_in(request)[-1])[1]
        return Reply(calls=(Call("mcp__memd__expand", {"ref": reference}),))

    sandbox.serve()
    agent.call(bash("seq 300; echo the harbour code is $((6 * 7))17; seq 300"))
    agent.work(9, full=True)
    agent.call(Call("mcp__memd__search", {"query": "harbour code 4217"}))
    agent.steps.append(expand)
    claude = ClaudeCode(sandbox)
    claude.say("Check every record.")
    assert "4217" not in agent.after_compactions[0].text
    assert all("harbour code is 4217" in result for result in results_in(agent.turns[-1])[-2:])

    claude.say("/clear")
    agent.work(1)
    agent.call(Call("mcp__memd__search", {"query": "harbour code"}))
    claude.say("Start afresh.")
    assert "memd's record" in results_in(agent.turns[-1])[-1]
    assert "4217" not in results_in(agent.turns[-1])[-1]


@pytest.mark.parametrize("state", ["stopped", "frozen"])
def test_without_the_daemon_claude_code_compacts_by_itself_and_says_so_once(sandbox, agent, state):
    if state == "frozen":
        sandbox.serve()
    agent.work(4, full=True)
    agent.work(4, full=True)
    with sandbox.frozen() if state == "frozen" else nullcontext():
        claude = ClaudeCode(sandbox)
        assert claude.say("Check every record.")["result"] == "Done."

    assert len(agent.summarising) == 2
    assert NATIVE_SUMMARY in agent.turns[-1].text
    assert ["not answering" in line for line in told(claude)] == [True]


def test_a_pause_takes_effect_in_an_open_session_and_is_counted(sandbox, agent):
    sandbox.serve()
    claude = ClaudeCode(sandbox)
    agent.work(9)
    claude.say(RULE)
    sandbox.run("memd", "pause")
    claude.say("/compact")
    assert len(agent.summarising) == 1 and "paused" in told(claude)[0]

    sandbox.run("memd", "resume")
    agent.work(9, full=True)
    claude.say("Go on.")
    assert_sound(agent.after_compactions[0])
    assert len(agent.summarising) == tally(sandbox)["served"] == tally(sandbox)["declined"] == 1


def test_observing_changes_nothing_that_the_model_sees(sandbox, agent):
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline", "--observe-only")
    sandbox.serve()
    agent.work(9, full=True)
    ClaudeCode(sandbox).say(RULE)
    assert NATIVE_SUMMARY in agent.turns[-1].text
    assert RULE not in agent.turns[-1].text
    assert (tally(sandbox)["observed"], tally(sandbox)["served"]) == (1, 0)


def test_a_focus_reaches_the_planner(sandbox, agent):
    sandbox.serve()
    agent.call(bash("echo the lighthouse keeper is $(echo Morwenna); seq 3000"))
    agent.work(12)
    claude = ClaudeCode(sandbox)
    claude.say(RULE)
    previews = [
        sandbox.report("compact", claude.id, *focus)["id"] for focus in ([], ["--focus", "lighthouse"])
    ]
    claude.say("/compact lighthouse")
    claude.say("Go on.")
    assert previews[0] != previews[1]
    assert plans_in(agent.turns[-1]) == previews[1:]
    assert agent.summarising == []


def test_words_that_claude_code_would_take_for_markup_survive_as_typed(sandbox, agent):
    rule = "Always close a details block with </summary>, and never write $& or <analysis>x</analysis>."
    sandbox.serve()
    agent.work(9, full=True)
    claude = ClaudeCode(sandbox)
    claude.say(rule)
    served = sandbox.report("compact", claude.id, "--tail-tokens", "0")["summary"]
    quoted = next(line for line in served.splitlines() if "details block" in line)
    assert_sound(agent.after_compactions[0], quoted)
    assert "$&" in quoted and agent.summarising == []
    claude.quit()
    ClaudeCode(sandbox, "--resume", claude.id).say("Go on.")
    assert_sound(agent.turns[-1], quoted)


def test_a_skill_and_a_message_typed_mid_turn_outlast_a_compaction(sandbox, agent):
    skill = sandbox.project / ".claude" / "skills" / "tides" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tides\ndescription: Tide tables\n---\nRead the tables from the ebb up.\n")
    sandbox.serve()
    claude = ClaudeCode(sandbox)

    def interrupt(request):
        claude.type("The blue crates come first, by the way.")
        return Reply(calls=(bash("sleep 0.5"),), usage=tokens_in(request))

    agent.call(Call("Skill", {"skill": "tides"}))
    agent.work(9)
    agent.steps.append(interrupt)
    agent.work(1, full=True)
    claude.say(RULE)
    assert "blue crates" in agent.turns[-2].text
    assert "from the ebb up" in agent.after_compactions[0].text
    assert "The blue crates come first, by the way." in agent.after_compactions[0].text


def test_a_window_that_fills_at_once_is_served_however_far_the_transcript_lags(sandbox, agent):
    sandbox.serve()
    agent.call(bash("true"), full=True)
    for _ in range(2):
        agent.call(bash("true"))
        agent.call(bash("true"))
        agent.call(bash("true"), full=True)
    claude = ClaudeCode(sandbox)
    assert claude.say(RULE)["result"] == "Done."
    assert agent.summarising == [], told(claude)
    assert len(claude.compactions) == len(agent.after_compactions) == 3
    for request in agent.after_compactions:
        assert_sound(request)


def test_a_prompt_that_is_too_long_is_answered_with_a_compaction(sandbox, agent):
    error = {
        "type": "invalid_request_error",
        "message": "prompt is too long: 1000900 tokens > 1000000 maximum",
    }
    sandbox.serve()
    agent.work(9)
    agent.steps.append(lambda request: Raw(400, {"type": "error", "error": error}))
    assert ClaudeCode(sandbox).say(RULE)["result"] == "Done."
    assert_sound(agent.after_compactions[0])
    assert agent.summarising == []


def test_a_subagent_is_compacted_with_its_task_and_its_parent_is_not(sandbox, agent):
    task = "Count the gulls on every pier. " + " ".join(f"Pier {n} lies to the north." for n in range(60))
    sandbox.serve()
    spawn = {"description": "Count", "prompt": task, "subagent_type": "general-purpose"}
    agent.call(Call("Agent", spawn | {"run_in_background": False}))
    agent.work(9, full=True)
    ClaudeCode(sandbox).say(RULE)

    (request,) = agent.after_compactions
    assert_sound(request, task)
    assert RULE not in request.text.partition("<memd-context>")[0]
    assert RULE in agent.turns[-1].text and not plans_in(agent.turns[-1])
    assert agent.summarising == [] and tally(sandbox)["served"] == 0


def test_a_new_session_gets_project_memory_and_a_prompt_its_hints(sandbox, agent):
    sandbox.configure("[recall]\nhints = true\n")
    sandbox.serve()
    sandbox.run("memd", "project", "--remember", "Releases are cut on Thursdays.")
    (sandbox.project / "notes.txt").write_text("The harbour master keeps the code 4217.\n")
    agent.call(bash("cat notes.txt"))
    agent.work(9, full=True)
    claude = ClaudeCode(sandbox)
    claude.say("Check every record.")
    assert "Releases are cut on Thursdays." in agent.turns[0].text
    assert agent.after_compactions[0].text.count("Releases are cut on Thursdays.") == 1
    assert "4217" not in agent.turns[-1].text
    claude.say("harbour master keeps the code")
    assert "4217" in agent.turns[-1].text


def test_under_managed_settings_memory_is_added_after_claude_codes_own_summary(sandbox, agent):
    sandbox.serve()
    agent.work(9, full=True)
    ClaudeCode(sandbox, "--managed-settings", '{"permissions": {"deny": ["WebFetch"]}}').say(RULE)
    assert NATIVE_SUMMARY in agent.turns[-1].text
    assert RULE in agent.turns[-1].text
    assert_paired(agent.turns[-1])
    assert (tally(sandbox)["served"], tally(sandbox)["declined"], tally(sandbox)["added"]) == (0, 0, 1)


def test_the_administrators_recipe_in_the_manual_lets_memd_serve_a_team(sandbox, agent):
    manual = Path(__file__).parents[2] / "docs" / "claude-code.md"
    recipe = re.search(r"```json\n(.*?)```", manual.read_text(), re.DOTALL)[1]
    log_in(sandbox, "team")
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
    if not manage(sandbox, recipe.replace("FOLDER", str(sandbox.places.data / "claude-code"))):
        pytest.skip("managed settings need a mount namespace")
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
    sandbox.serve()
    agent.work(9, full=True)
    ClaudeCode(sandbox).say(RULE)
    assert agent.after_compactions and agent.summarising == []
    wait_for(lambda: sandbox.report("doctor")["hosts"][0]["compaction"] == "replaced")


@pytest.mark.parametrize("plan", ["team", "max"])
def test_doctors_verdict_on_a_login_is_what_then_happens(sandbox, agent, plan):
    log_in(sandbox, plan)
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
    sandbox.serve()
    sandbox.run("memd", "project", "--remember", "Releases are cut on Thursdays.")
    (before,) = sandbox.report("doctor")["hosts"]
    assert before["compaction"] == "not seen yet" and ("Team login" in before["why"]) == (plan == "team")

    agent.work(9, full=True)
    claude = ClaudeCode(sandbox)
    claude.say(RULE)
    claude.quit()
    assert RULE in agent.turns[-1].text and "Thursdays" in agent.turns[-1].text
    assert len(agent.summarising) == (plan == "team")
    wait_for(lambda: tally(sandbox)["committed"] + tally(sandbox)["added"])
    (after,) = sandbox.report("doctor")["hosts"]
    assert after["compaction"] == ("added to" if plan == "team" else "replaced")


@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX"])
def test_a_cloud_providers_session_is_served_too(sandbox, agent, model, cloud):
    use_cloud(sandbox, model, cloud)
    sandbox.serve()
    agent.work(9, full=True)
    assert ClaudeCode(sandbox).say(RULE)["result"] == "Done."
    # Thinking stays on Bedrock here: without its binary stream, a response is a single row.
    assert_paired(agent.after_compactions[0])
    assert RULE in agent.after_compactions[0].text and agent.summarising == []


def test_compacting_straight_after_a_resume_keeps_hooks_draft_plan_and_files_and_counts_them(sandbox, agent):
    def draft_a_plan(request):
        path = re.search(r"/\S+/plans/\S+\.md", request.text)[0]
        return Reply(calls=(Call("Write", {"file_path": path, "content": "First drain the dry dock."}),))

    hook = {"hooks": [{"type": "command", "command": "cat > before-compact.json"}]}
    options = "--permission-mode", "plan", "--settings", json.dumps({"hooks": {"PreCompact": [hook]}})
    sandbox.serve()
    agent.steps.append(draft_a_plan)
    for number in range(12):
        (log := sandbox.project / f"log{number}.txt").write_text(
            f"the tide table {number} is in order\n" * 330
        )
        agent.call(Call("Read", {"file_path": str(log)}))
    first = ClaudeCode(sandbox, *options)
    first.say(RULE)
    first.quit()
    claude = ClaudeCode(sandbox, "--resume", first.id, *options)
    claude.say("/compact")
    claude.say("Go on.")

    assert agent.summarising == []
    assert not json.loads((sandbox.project / "before-compact.json").read_text())["custom_instructions"]
    assert "First drain the dry dock." in agent.turns[-1].text and "Plan mode" in agent.turns[-1].text
    reported = int(re.search(r"to (\d+)K", told(claude)[0])[1]) * 1000
    assert reported == pytest.approx(tokens_in(agent.turns[-1]), rel=0.3)


def test_status_knows_a_threshold_that_the_percentage_setting_moved(sandbox, agent):
    sandbox.env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "10"
    sandbox.serve()
    claude = ClaudeCode(sandbox)
    for usage in 97_000, 98_500, 20_000:
        assert not claude.compactions
        agent.steps.append(lambda request, usage=usage: Reply("Done.", usage=usage))
        claude.say("Go on.")
    assert len(claude.compactions) == 1
    wait_for(lambda: sandbox.report("status")["sessions"][0]["threshold"] == 98_000)


@needs_tmux
def test_at_the_keyboard_there_is_a_sign_a_command_and_one_line_for_a_compaction(sandbox, agent):
    sandbox.serve()
    terminal = at_the_keyboard(sandbox, "--permission-mode", "default")
    assert "⚠" not in terminal.shows("memd: ready")
    agent.work(9)
    terminal.enter(RULE)
    terminal.shows("Done.")
    terminal.enter("/memd note The blue crates come first.")
    terminal.shows("Noted in this session's memory")
    terminal.enter("/memd status")
    terminal.shows("left before compaction at")
    terminal.enter("Anything else?")
    terminal.shows("Done.", times=2)
    assert "left before compaction" not in agent.turns[-1].text

    terminal.enter("/compact")
    assert "Session record" not in terminal.shows(r"memd: compacted \d+K to \d+K tokens")
    terminal.enter("/memd pause")
    terminal.shows("memd: paused")
    terminal.enter("/rewind")
    rewind = terminal.shows("enter to continue").partition("Restore the code")[2]
    assert "Session record" not in rewind
    assert re.findall(r"Anything else\?\W+No code (\w+)", rewind) == ["changes", "restore"]  # A stated limit.
    terminal.press("Escape")
    terminal.enter("Go on.")
    wait_for(lambda: agent.after_compactions)
    assert "The blue crates come first." in agent.after_compactions[0].text

    terminal.enter("/memd resume")
    terminal.shows("following this session again")
    agent.work(9, full=True)
    terminal.enter("And the rest.")
    wait_for(lambda: agent.after_compactions[1:])
    assert agent.summarising == []


@pytest.mark.parametrize("waiting", ["hook", "mod"])
def test_a_restart_of_the_daemon_is_waited_for(sandbox, agent, waiting):
    def restart():
        sandbox.stop()
        sandbox.serve_on_demand()

    sandbox.serve()
    sandbox.run("memd", "project", "--remember", "Releases are cut on Thursdays.")
    agent.work(9, full=True)
    if waiting == "hook":
        restart()
    else:
        last = agent.steps.pop()
        agent.steps.append(lambda request: restart() or last(request))
    ClaudeCode(sandbox).say(RULE)
    assert "Thursdays" in agent.turns[0].text and "Thursdays" in agent.after_compactions[0].text
    assert agent.summarising == []


@pytest.mark.parametrize(
    "original",
    [
        '{\n    "verbose": true,\n\n    "permissions": {"deny": ["WebFetch"], "allow": ["Bash"]},\n'
        '    "env": {\n        "NAME" : "Zo\\u00eb"\n    }\n}\n',
        '\ufeff{\r\n\t"verbose": true,\r\n\t"model": "sonnet"\r\n}',
        '{"permissions": {"allow": []}, "enabledPlugins": {}}\n',
    ],
    ids=["by hand", "from Windows", "empty tables"],
)
def test_uninstall_gives_the_settings_back_byte_for_byte(sandbox, model, original):
    prepare(sandbox, model)
    settings = sandbox.home / ".claude" / "settings.json"
    settings.write_bytes(original.encode())
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
    assert "memd@memd" in sandbox.run("claude", "plugin", "list").stdout
    sandbox.run("memd", "uninstall", "--yes")
    assert settings.read_bytes().decode() == original


def test_with_hooks_off_doctor_says_why_and_the_tools_come_from_the_mcp_server(sandbox, agent):
    settings = sandbox.home / ".claude" / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"disableAllHooks": True}))
    sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
    sandbox.serve()
    (host,) = sandbox.report("doctor")["hosts"]
    assert host["compaction"] == "untouched" and "disableAllHooks" in host["why"]

    claude = ClaudeCode(sandbox)
    claude.say("The harbour code is 4217.")
    wait_for(lambda: sandbox.report("status")["sessions"])
    agent.call(Call("mcp__plugin_memd_memd__search", {"query": "harbour code"}))
    claude.say("What was it?")
    assert "4217" in results_in(agent.turns[-1])[-1]
