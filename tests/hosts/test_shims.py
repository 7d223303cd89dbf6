"""The real pi and OpenCode, with memd's shims in them, against a scripted model."""

import json
import re
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path

import pytest

from memd.core.text.marker import compaction_id_in
from tests.support.checks import RULE, assert_paired, assert_sound
from tests.support.loopback import Call, Reply
from tests.support.opencode import OpenCode, OpenCode2
from tests.support.pi import Pi
from tests.support.sandbox import wait_for
from tests.support.terminal import needs_tmux
from tests.support.transcripts import read
from tests.support.worker import NATIVE_SUMMARY, Worker, bash, tokens_in

WINDOW, OUTPUT = 60_000, 8_000
STEPS_IN_A_WINDOW = 24
PI, OPENCODE, OPENCODE_2 = (
    pytest.param(kind, marks=pytest.mark.client(kind.program), id=kind.program)
    for kind in (Pi, OpenCode, OpenCode2)
)

every = pytest.mark.parametrize("client", [PI, OPENCODE, OPENCODE_2], indirect=True)
only_pi = pytest.mark.parametrize("client", [PI], indirect=True)
only_opencode = pytest.mark.parametrize("client", [OPENCODE], indirect=True)


@pytest.fixture
def worker(model):
    model.script = Worker(WINDOW)
    return model.script


@pytest.fixture
def client(request, sandbox, model):
    client = request.param(sandbox, model, WINDOW, OUTPUT)
    sandbox.run("memd", "setup", client.name, "--yes", "--no-service", "--offline")
    return client


def results_in(request):
    return [item.text for item in request.items if item.kind == "result"]


def assert_no_step_is_lost(request):
    """The steps that are still in view run on from the summary's, without a gap."""
    kept = [int(found[1]) for text in results_in(request) if (found := re.match(r"step (\d+) ", text))]
    assert kept == list(range(kept[0], kept[-1] + 1))


@every
def test_a_session_of_three_windows_needs_no_summary_and_outlives_memd(sandbox, client, worker):
    sandbox.serve()
    sandbox.run("memd", "project", "--remember", "Releases are cut on Thursdays.")
    worker.plan(3 * STEPS_IN_A_WINDOW)
    assert client.say(f"{RULE} Now check every record.") == "Done."

    assert len(worker.after_compactions) >= 3
    for request in worker.after_compactions:
        assert_sound(request)
    for request in worker.turns[1:]:
        assert request.text.count("Releases are cut on Thursdays.") == 1
        assert_paired(request)
        assert_no_step_is_lost(request)
    assert worker.cache_breaks == len(worker.after_compactions)
    assert len(client.summaries) == len(worker.after_compactions)
    assert all(map(compaction_id_in, client.summaries))
    assert len(re.findall(r"memd: compacted \d+K to \d+K tokens in \d+ ms", client.shown)) == len(
        client.summaries
    )
    assert "stepped aside" not in client.shown
    assert sandbox.report("doctor")["hosts"][0]["compaction"] == "replaced"

    def resume(prompt):
        before = results_in(worker.turns[-1])
        assert client.say(prompt) == "Done."
        assert RULE in worker.turns[-1].text
        assert_paired(worker.turns[-1])
        assert results_in(worker.turns[-1]) == before

    resume("Is that all?")
    sandbox.stop()
    resume("And with the daemon stopped?")
    sandbox.run("memd", "uninstall", "--yes")
    assert not client.shim.exists()
    resume("And without memd?")
    assert (worker.overflows, worker.asides) == (0, [])


@every
def test_a_file_that_was_read_comes_back_fresh_after_a_fold(sandbox, client, worker):
    sandbox.serve()
    (notes := sandbox.project / "notes.txt").write_text("The gate code is 1111.")
    worker.steps.append(Call("read", {"filePath" if client.program == "opencode" else "path": str(notes)}))
    worker.steps.append(bash("echo The gate code is $((2 * 1111)). > notes.txt"))
    worker.plan(STEPS_IN_A_WINDOW + 3)
    assert client.say("Check every record.") == "Done."
    assert "The gate code is 2222." in worker.after_compactions[0].text


@every
def test_the_clients_own_threshold_is_served_and_a_collapsed_detail_comes_back(sandbox, client, worker):
    sandbox.configure('[prune]\ntrigger = "reactive"\n')
    sandbox.serve()
    worker.steps.append(bash("seq 300; echo the harbour code is $((6 * 7))17; seq 300"))
    worker.plan(STEPS_IN_A_WINDOW)

    def expand(request):
        reference = re.search(r"\b[es]\d+\b", results_in(request)[-1])[0]
        return Reply(calls=(Call("memd_expand", {"ref": reference}),), usage=tokens_in(request))

    worker.steps += [Call("memd_search", {"query": "harbour code 4217"}), expand]
    assert client.say(f"{RULE} Now check every record.") == "Done."

    assert (worker.overflows, worker.asides) == (0, [])
    assert_sound(worker.after_compactions[0])
    assert "4217" not in worker.turns[-3].text
    assert all("harbour code is 4217" in result for result in results_in(worker.turns[-1])[-2:])
    (session,) = sandbox.report("status")["sessions"]
    assert session["compactions"]["served"] == len(client.summaries) > 0


@every
@pytest.mark.parametrize("state", ["stopped", "frozen"])
def test_without_the_daemon_the_client_compacts_by_itself_and_says_so_once(sandbox, client, worker, state):
    if state == "frozen":
        sandbox.serve()
    worker.plan(STEPS_IN_A_WINDOW)
    worker.aside = lambda request: Reply(NATIVE_SUMMARY, usage=WINDOW - 1_000)
    with sandbox.frozen() if state == "frozen" else nullcontext():
        assert client.say("Check every record.") == "Done."

    assert NATIVE_SUMMARY in client.summaries[0]
    assert NATIVE_SUMMARY in worker.turns[-1].text
    assert client.shown.count("memd stepped aside") == 1
    if client.program == "opencode":
        assert client.query("SELECT title FROM session") == ["Trial"]


@only_pi
def test_a_daemon_that_is_starting_is_waited_for(sandbox, client, worker):
    sandbox.serve()
    sandbox.run("memd", "project", "--remember", "Releases are cut on Thursdays.")
    sandbox.stop()
    sandbox.serve_on_demand()
    client.say("Hello.")
    assert "Thursdays" in worker.turns[0].text and "stepped aside" not in client.shown


@every
def test_a_prompt_that_the_provider_finds_too_long_is_compacted_and_sent_again(sandbox, client, worker):
    sandbox.serve()
    worker.window = 35_000  # Less than the client believes.
    worker.plan(14)
    assert client.say(f"{RULE} Now check every record.") == "Done."

    assert (worker.overflows, worker.asides) == (len(client.summaries), [])
    assert_sound(worker.after_compactions[0])


@every
def test_observing_leaves_the_compaction_to_the_client(sandbox, client, worker):
    sandbox.configure("[compact]\nobserve_only = true\n")
    sandbox.serve()
    worker.plan(STEPS_IN_A_WINDOW)
    assert client.say("Check every record.") == "Done."

    assert NATIVE_SUMMARY in client.summaries[0]
    assert client.shown.count("only observing") == 1
    (session,) = sandbox.report("status")["sessions"]
    assert session["compactions"]["observed"] == 1


@every
def test_hints_and_project_memory_reach_the_model_but_are_not_the_persons_words(sandbox, client, worker):
    sandbox.configure("[recall]\nhints = true\n")
    sandbox.serve()
    worker.steps.append(Call("memd_remember", {"text": "Staging listens on port 8642."}))
    worker.steps.append(bash("echo lighthouse beacon frequency is $((6 * 7))17; seq 300"))
    worker.plan(STEPS_IN_A_WINDOW)
    client.say("Check every record.")
    assert "4217" not in worker.turns[-1].text
    client.say("What is the lighthouse beacon frequency?")
    assert "4217" in worker.turns[-1].text

    client.new_session()
    client.say("Deploy it.")
    assert "port 8642" in worker.turns[-1].text
    prompts = [read(Path(one["transcript"]), one["id"]).typed for one in sandbox.report("status")["sessions"]]
    assert sorted(prompts) == [
        ["Check every record.", "What is the lighthouse beacon frequency?"],
        ["Deploy it."],
    ]


@every
def test_what_the_agent_is_done_with_goes_once_the_cache_is_cold(sandbox, client, worker):
    sandbox.configure("[prune]\ntags = true\n")
    sandbox.serve()
    worker.plan(2)

    def reduce(request):
        tag = re.search(r"\[(e\d+)\]\Z", results_in(request)[0])[1]
        return Reply(calls=(Call("memd_reduce", {"tags": tag}),), usage=tokens_in(request))

    parallel = Reply(calls=tuple(bash(f"echo small {step}") for step in range(22)), usage=10_000)
    worker.steps += [reduce, lambda request: parallel]
    worker.plan(5)
    assert client.say("Check every record.") == "Done."
    assert worker.cache_breaks == 0

    sandbox.stop()
    sandbox.configure("[prune]\ntags = true\ncache_minutes = 0.001\n")
    sandbox.serve()
    assert client.say("Go on.") == "Done."
    warm, cold = worker.turns[-2:]
    assert_paired(cold)
    assert len(results_in(cold)) < len(results_in(warm))
    assert "step 1 found" not in cold.text
    assert results_in(cold)[-5:] == results_in(warm)[-5:]


@every
def test_a_fold_before_the_last_answer_is_recorded_and_wakes_nobody(sandbox, client, worker):
    sandbox.serve()

    def finish_after_a_fold(request):
        if "Session record" in request.text:
            return Reply("Done.", usage=tokens_in(request))
        worker.steps.append(finish_after_a_fold)
        return Reply(calls=(bash("seq -f 'nothing unusual in record %g' 1200"),), usage=tokens_in(request))

    worker.steps.append(finish_after_a_fold)
    client.say("Check every record.")
    assert worker.after_compactions == worker.turns[-1:]
    assert len(client.summaries) == 1


@every
@needs_tmux
def test_at_the_keyboard_there_is_a_command_and_one_line_for_a_compaction(sandbox, client, worker):
    def command(words, answer):
        terminal.enter(f"/memd {words}")
        terminal.shows(answer)
        if client.program == "opencode2":
            terminal.press("Escape")

    has_a_sign = client.program != "opencode"
    sandbox.serve()
    sandbox.run("memd", "project", "--remember", "Releases are cut on Thursdays.")
    terminal = client.at_the_keyboard()
    if has_a_sign:
        terminal.shows("memd: ready")
    worker.plan(9)
    terminal.enter(RULE)
    terminal.shows("Done.")
    command("status", "% left before")
    command("note The blue crates come first.", "Noted in this")
    command("next", "A compaction now would take")
    turns = len(worker.turns)

    terminal.enter("/compact")
    wait_for(lambda: client.summaries)
    screen = terminal.shows(r"memd: compacted \d+K to \d+K tokens")
    assert "Session record" not in screen and "Thursdays" not in screen
    terminal.enter("Go on.")
    wait_for(lambda: len(worker.turns) > turns)
    assert_paired(request := worker.turns[-1])
    assert all(kept in request.text for kept in (RULE, "blue crates", "Thursdays"))
    assert "left before" not in request.text and len(worker.turns) == turns + 1 == 11
    command("pause", "memd: paused" if has_a_sign else "memd is paused")


@only_pi
def test_compact_with_a_focus_is_served(sandbox, client, worker):
    sandbox.serve()
    worker.plan(12)
    client.say(f"{RULE} Now check every record.")
    client.compact("step 3")
    client.say("Go on.")

    assert (worker.asides, len(client.summaries)) == ([], 1)
    assert "step 3" in client.summaries[0]
    assert_sound(worker.turns[-1])


@only_opencode
def test_memd_does_not_become_the_default_model_and_a_template_is_not_the_persons(
    sandbox, client, worker, model
):
    settings = {"command": {"ship": {"template": "Always tag a release. Ship $ARGUMENTS."}}}
    (client.folder / "opencode.json").write_text(json.dumps(settings | {"enabled_providers": ["anthropic"]}))
    sandbox.env |= {"ANTHROPIC_API_KEY": "not-a-key", "ANTHROPIC_BASE_URL": f"{model.url}/v1"}
    sandbox.serve()
    assert client.say("Hello.") == "Done."
    assert client.say("v2", "--command", "ship") == "Done."
    assert read(client.database).typed == ["Hello.", "/ship v2"]


@only_pi
def test_pis_prompt_template_is_not_the_persons(sandbox, client, worker):
    (client.folder / "prompts").mkdir()
    (client.folder / "prompts" / "audit.md").write_text("Never trust the cache. Audit $1.")
    client.say("/audit billing")
    client.say("/etc/hosts looks wrong.")
    assert "Never trust the cache. Audit billing." in worker.turns[0].text
    transcript = next(client.folder.glob("sessions/*/*.jsonl"))
    assert read(transcript).typed == ["/audit billing", "/etc/hosts looks wrong."]


def typed(text):
    return [{"type": "text", "text": text}]


@only_opencode
def test_revert_fork_and_a_manual_compaction_follow_the_right_history(sandbox, client, worker):
    sandbox.serve()
    post = client.serve()
    session = f"/session/{post('/session', title='Trial')['id']}"
    worker.plan(9)
    post(f"{session}/message", parts=typed(f"{RULE} Now check every record."))
    regretted = post(f"{session}/message", parts=typed("Always answer in Latin."))["info"]["parentID"]
    post(f"{session}/revert", messageID=regretted)
    post(f"{session}/message", parts=typed("Never mind."))
    for one in f"/session/{post(f'{session}/fork')['id']}", session:
        post(f"{one}/summarize", providerID="loopback", modelID="scripted")
        post(f"{one}/message", parts=typed("Go on."))
        assert_sound(worker.turns[-1])
        assert "Latin" not in worker.turns[-1].text
    assert (worker.asides, len(list(filter(compaction_id_in, client.summaries)))) == ([], 2)


@only_opencode
def test_a_prompt_typed_while_a_fold_waits_to_be_recorded_loses_neither(sandbox, client, worker):
    sandbox.serve()
    post = client.serve()
    session = f"/session/{post('/session', title='Trial')['id']}"

    def interject_after_a_fold(request):
        if "Session record" in request.text:
            wait_for(lambda: client.query("SELECT id FROM part WHERE data ->> 'type' = 'compaction'"))
            post(f"{session}/message", parts=typed("Mind the index too."), noReply=True)
            worker.plan(1)
        else:
            worker.steps.append(interject_after_a_fold)
        return Reply(calls=(bash("seq -f 'nothing unusual in record %g' 1200"),), usage=tokens_in(request))

    worker.steps.append(interject_after_a_fold)
    post(f"{session}/message", parts=typed(f"{RULE} Now check every record."))
    with_memd = worker.turns[-1]
    sandbox.stop()
    client.session = ["--continue"]
    client.say("Go on.")

    assert "Mind the index too." in with_memd.text
    assert RULE in worker.turns[-1].text
    assert (results_in(worker.turns[-1]), worker.asides) == (results_in(with_memd), [])


@pytest.mark.client("pi")
def test_the_notice_gives_all_the_time_that_the_client_waited(sandbox):
    shim = sandbox.root / "shim.mjs"
    shim.write_text(f"""{(files("memd.hosts") / "shim.js").read_text()}
        const session = new Session("pi", "id", (text) => console.log(text));
        const answer = {{ summary: "All.", edits: [], notice: "compacted 9K to 2K tokens in 1 ms" }};
        session.post = () => new Promise((resolve) => setTimeout(resolve, 250, answer));
        await session.compact({{}});
        await session.refreshView();""")
    waits = re.findall(r"2K tokens in (\d+) ms", sandbox.run("node", str(shim)).stdout)
    assert [int(wait) >= 200 for wait in waits] == [True, True]
