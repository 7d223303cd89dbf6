"""What a new session is told of earlier ones, and taking their work over."""

import re
import time
from itertools import count
from pathlib import Path

import pytest

from memd.core.text.tokens import estimate
from tests.support.daemon import append, replied, routine, said, used

RULE = "Never push to main without asking me."
TASK = "Port the invoice parser to the streaming reader."
_ids = count()


class Project:
    def __init__(self, memd, folder):
        self.memd, self.folder = memd, folder

    def session(self, *messages, **opening):
        id = f"{next(_ids):08x}-0000-4000-8000-000000000000"
        self.memd.push(id, [one for part in messages for one in part], project=str(self.folder), **opening)
        return id

    def work(self, request=TASK, closing="The header is ported. The line items remain."):
        edit = used("Edit", "ok", file_path=f"{self.folder}/parser.py", old_string="a", new_string="b")
        return self.session(said(request), edit, replied(closing))

    def chat(self, text):
        return self.session(said(text), replied("Noted."))

    def briefing(self):
        return self.memd.wire.post("/v1/briefing", project=str(self.folder))["text"]

    def command(self, words, **caller):
        return self.memd.wire.post("/v1/hosts/pi/command", project=str(self.folder), words=words, **caller)

    def tool(self, id, name, **arguments):
        return self.memd.post(id, f"tools/{name}", **arguments)["text"]


@pytest.fixture
def project(shared, tmp_path):
    return Project(shared, tmp_path)


@pytest.fixture
def here(memd):
    """The project that commands are run in."""
    return Project(memd, memd.project)


def test_a_rule_and_open_work_are_offered_past_a_throwaway_session(project):
    todos = [
        {"content": "Port the header", "status": "completed"},
        {"content": "Port totals", "status": "pending"},
    ]
    id = project.session(
        said(f"{RULE} {TASK}"), used("TodoWrite", "ok", todos=todos), used("Bash", "", command="make port")
    )
    project.chat("hi")
    text = project.briefing()
    assert f"- “{RULE}” ({time.strftime('%Y-%m-%d')}) [{id[:8]}:e1]" in text
    assert re.findall(r"^- “(.*)” \(client.*\[(.*)\]$", text, re.MULTILINE) == [(TASK, f"{id[:8]}:handover")]
    assert "in the middle of the agent's turn. Its last step: Bash make port" in text
    assert "todo list: Port totals\n" in text
    assert "resume none of it unless the person asks" in text


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        (RULE, "Forget what I said about main."),
        (
            "Never push release tags or signed builds to main without a review.",
            "Forget what I said about main.",
        ),
        (RULE, "You can push to main again."),
        ("Never push to main.", "Pushing to main is fine now."),
        ("Always use tabs.", "From now on use spaces instead of tabs."),
        ("Always squash commits.", "Never squash commits."),
        ("永远不要修改数据库迁移文件。", "关于数据库迁移文件的规定作废。"),
    ],
)
def test_a_rule_that_a_later_session_reversed_is_not_carried(project, rule, later):
    project.work(f"{rule}\n{TASK}")
    assert rule in project.briefing()
    project.chat(later)
    assert rule not in project.briefing()
    project.chat(rule)
    assert project.briefing().count(rule) == 1


@pytest.mark.parametrize(
    "later",
    [
        "You can push to main this once.",
        "Can I push to main?",
        "Run the tests again.",
        "Never push on Fridays.",
    ],
)
def test_a_rule_outlasts_what_only_touches_its_subject(project, later):
    project.chat(RULE)
    project.chat(later)
    assert re.search(rf"{RULE}” \S+ \S+$", project.briefing(), re.MULTILINE)


def test_a_later_remark_that_may_lift_a_rule_is_shown_beside_it(project):
    project.chat("Never edit generated protobuf files.")
    project.chat("Editing the Go ones by hand is fine.")
    assert "Later they said: “Editing the Go ones by hand is fine.”" in project.briefing()


@pytest.mark.parametrize(
    "message",
    [
        "Never touch the lockfile in this PR.",
        "For the rest of this session, leave the lockfile alone.",
        "Rules for this session:\n- Leave the lockfile alone.",
        "For this task, keep it small. Never touch the lockfile.",
        "Don't commit the lockfile until I say so.",
    ],
)
def test_a_rule_for_one_task_is_not_carried(project, message):
    project.work(f"{TASK}\n{message}")
    assert "lockfile" not in project.briefing()


def test_a_rule_that_its_own_message_takes_back_is_not_carried(project):
    project.chat("Never touch the lockfile. Actually, forget what I said about the lockfile.")
    assert project.briefing() == ""


def test_a_rule_deleted_by_hand_is_not_carried_though_its_session_is_not_loaded(here):
    here.chat(RULE)
    id = here.work(f"{RULE} Always sign commits. {TASK}")
    path = Path(here.memd.post(id, "memory", text="")["path"])
    here.work("Rename the billing module to invoices.")
    here.memd.kill()
    here.memd.serve()
    assert RULE in here.briefing()
    assert here.memd.status()["sessions_in_memory"] == 0
    lines = [line for line in path.read_text().splitlines(True) if not line.startswith(f"- “{RULE}")]
    path.write_text("".join(lines) + "\n## Notes\n- The quokka owns staging.\n")
    assert "push to main" not in here.briefing()
    assert "Always sign commits." in here.briefing()
    assert [hit["ref"] for hit in here.memd.search("quokka owns")] == ["memory"]


def test_what_the_projects_instructions_say_is_not_repeated(project):
    (project.folder / "AGENTS.md").write_bytes(
        "# Rules\r\n- Do not push to `main` without asking.\r\n".encode("utf-8-sig")
    )
    (project.folder / "CLAUDE.md").write_text("The tests need Redis.\nAlways rebase branches.\n")
    project.chat(f"{RULE} Never rebase branches.")
    project.memd.wire.post("/v1/projects/memory", project=str(project.folder), text="The tests need Redis.")
    assert re.findall(r"^- “(.*)”", project.briefing(), re.MULTILINE) == ["Never rebase branches."]
    assert "Redis" not in project.briefing()


def test_a_crowded_briefing_keeps_its_budget_and_the_newest_of_each_part(project):
    for n in range(40):
        project.memd.wire.post(
            "/v1/projects/memory", project=str(project.folder), text=f"Service {n} logs to a file."
        )
    for n in range(6):
        rules = " ".join(f"Never restart worker{n}x{m} during business hours." for m in range(9))
        project.work(f"Rewrite scheduler number {n} with a heap. {rules}", "It is half done. " * 200)
    text = project.briefing()
    assert 1_200 < estimate(text) <= 1_500
    assert "Service 39" in text and "worker5x8" in text and "Older ones are left out" in text
    assert re.findall(r"^- “Rewrite scheduler number (\d)", text, re.MULTILINE) == list("5432")


def test_commands_take_the_last_real_work_of_this_project(here, tmp_path):
    assert "memd has no session of the project" in here.memd.run("memd", "memory", check=False).stderr
    id = here.session(said(TASK), routine(60), replied("The header is ported."))
    here.chat("hi")
    Project(here.memd, tmp_path).work("Something in another project entirely.")
    for command in (
        ["memory"],
        ["show"],
        ["show", "s1"],
        ["expand", "e1"],
        ["handover"],
        ["compact"],
        ["pin", "s1"],
    ):
        done = here.memd.run("memd", *command)
        assert TASK in done.stdout and f"Session {id[:8]}: {TASK}" in done.stderr, command
    assert "Read it." in here.memd.run("memd", "correct", "s1", "Read it.").stdout
    assert TASK in here.memd.run("memd", "status").stdout
    assert f"{id[:8]} e1  (person)  {TASK}" in here.memd.run("memd", "search", "invoice parser").stdout
    assert TASK in here.memd.run("memd", "expand", f"{id[:8]}:e1").stdout


def test_memory_is_current_when_it_is_read(project):
    id = project.session(said(TASK), routine(60))
    project.memd.push(id, said(RULE), project.memd.get(id)["cursor"], project=str(project.folder))
    assert f"“{RULE}”" in project.memd.get(id, "memory")["text"]


def test_a_short_id_goes_on_working_when_a_session_with_the_same_start_appears(project):
    ids = ["feedbeef-1111-4000-8000-000000000000", "feedbeef-2222-4000-8000-000000000000"]
    shorts = [project.memd.push(id, said(id), project=str(project.folder))["short_id"] for id in ids]
    assert shorts == ["feedbeef", "feedbeef-2"]
    reader = project.chat("hi")
    for id, short in zip(ids, shorts, strict=True):
        assert project.memd.wire.post("/v1/complete", session=short)["id"] == id
        assert id in project.tool(reader, "expand", ref=f"{short}:e1")


def test_the_name_that_a_person_gave_a_session_is_its_title(shared):
    recording, path = shared.story(seed=77, tasks=1)
    for kind, title in ("ai", "Retries"), ("custom", "My retries"), ("ai", "Retries again"):
        append(path, f'{{"type": "{kind}-title", "{kind}Title": "{title}"}}\n'.encode())
    assert shared.get(recording.id)["title"] == "My retries"


def test_a_session_that_takes_over_reaches_back_and_remembers_after_a_compaction(project):
    old = project.session(
        said(f"{RULE} {TASK}"), used("Bash", "checksum 7c1f99", command="make"), routine(60)
    )
    project.chat("hi")
    shown = project.command("continue")
    assert TASK in shown["text"] and f"“{RULE}” [{old[:8]}:s1]" in shown["for_agent"]
    assert not re.search(r"\[[se]\d", shown["for_agent"])
    new = project.session(said(shown["for_agent"]), said("Go on."), routine(60, "next"))
    assert project.memd.get(new)["title"] == TASK
    assert f"[{old[:8]}:e3] result in “{TASK}”: checksum" in project.tool(new, "search", query="7c1f99")
    (restored,) = project.memd.post(new, "compact", tail_tokens=0, restore=["briefing"])["restore"]
    assert RULE in restored and f"{old[:8]}:handover" in restored
    assert "Open request" in project.tool(new, "expand", ref=f"{old[:8]}:handover")
    assert f"taken over by {new[:8]}" in project.briefing()
    assert f"{old[:8]}:handover" in project.command("continue")["for_agent"]


def test_continue_says_why_it_cannot(project, tmp_path_factory):
    other = Project(project.memd, tmp_path_factory.mktemp("other")).work()
    for words, why in (
        ("", "no session"),
        (other[:8], "another project"),
        ("nonesuch", "no session 'nonesuch'"),
    ):
        shown = project.command(f"continue {words}")
        assert why in shown["text"] and not shown["for_agent"]


def test_a_hand_over_fits_what_a_client_passes_on(project):
    project.session(
        *(said(f"Step {n}: " + "rework the ledger and its tests. " * 20) + routine(8) for n in range(30))
    )
    assert len(project.command("continue")["for_agent"]) > 10_000
    assert 3_000 < len(project.command("continue", most_characters=10_000)["for_agent"]) <= 10_000


def test_the_agents_search_marks_partial_matches_and_points_to_a_better_one(project):
    old = project.work(closing="The ledger deadlock came from the nightly export.")
    reminder = said("<system-reminder>The ledger deadlock is described in a skill.</system-reminder>")
    new = project.session(
        reminder, said("Look at the ledger."), *(replied(f"Ledger part {n}.") for n in range(9))
    )
    lines = project.tool(new, "search", query="ledger deadlock").splitlines()
    assert "occurs nowhere" in lines[1] and "skill" not in "".join(lines)
    assert ["(partial match, without deadlock)" in line for line in lines[2:-2]] == [True] * 5
    assert "better match" in lines[-2] and lines[-1].startswith(f"[{old[:8]}:e4] assistant in “{TASK}”: ")
    assert "better match" not in project.tool(new, "search", query="ledger")
    assert project.memd.search("described in a skill", session=new)[0]["label"] == "injected"
