"""What the daemon tells Claude Code's mod and the command hooks, in cases that no client shows on demand."""

import json
import subprocess
import sys
import threading

import pytest

from memd.core.errors import Declined
from tests.support.checks import RULE
from tests.support.transcripts import PROJECT, ClaudeCode

ROUTE = "/v1/hosts/claude-code/compact"


class Session(ClaudeCode):
    def __init__(self, daemon, name):
        super().__init__()
        self.daemon, self.name = daemon, name
        self.person(RULE)
        self.work(20)

    def add(self, type, **fields):
        super().add(type, sessionId=self.name, **fields)

    def work(self, steps):
        for _ in range(steps):
            self.assistant({"type": "thinking", "thinking": "What next?"})
            self.shell(f"step {len(self.rows)}", "nothing unusual in this record\n" * 300)

    def write(self):
        self.path = str(self.save(self.daemon.root, self.name))

    def held(self, opaque=False):
        def row(written):
            content = written["message"]["content"]
            blocks = content if isinstance(content, list) else [{"type": "text"}]
            return {
                "handle": f"token-{written['uuid']}" if opaque else written["uuid"],
                "role": written["type"],
                "size": 0 if blocks[0]["type"] == "thinking" else len(str(content)),
                "calls": [block["id"] for block in blocks if block["type"] == "tool_use"],
                "results": [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"],
            }

        return [row(written) for written in self.rows]

    def compact(self, rows=None, trigger="auto"):
        return self.daemon.wire.post(ROUTE, transcript=self.path, rows=rows or self.held(), trigger=trigger)

    def hook(self, host, *options, **fields):
        event = {"hook_event_name": "SessionStart", "transcript_path": self.path, "cwd": PROJECT} | fields
        command = ["memd-hook", host, str(self.daemon.places.socket), *options]
        process = self.daemon.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        printed, _ = process.communicate(json.dumps(event, separators=(",", ":")))
        assert process.returncode == 0
        return json.loads(printed or "{}")


@pytest.fixture
def session(shared, request):
    session = Session(shared, f"trial-{abs(hash(request.node.name))}")
    session.write()
    return session


def assert_whole_rounds_to_the_end(rows, keep):
    assert keep == [at for at in range(keep[0], len(rows)) if rows[at]["calls"] + rows[at]["results"]]
    assert rows[keep[0]]["calls"]


def test_rows_that_the_transcript_never_shows_stay_in_the_tail(session):
    written = len(session.rows)
    session.work(30)
    keep = session.compact()["keep"]
    assert keep[0] <= written + 1
    assert_whole_rounds_to_the_end(session.held(), keep)


def test_a_result_that_is_written_late_keeps_its_call(session):
    session.tool("Bash", {"command": "x" * 400_000}, "ok")
    result = session.rows.pop()
    session.write()
    session.rows.append(result)
    assert session.compact()["keep"] == [len(session.rows) - 2, len(session.rows) - 1]


def test_a_rule_that_is_written_a_moment_late_is_not_lost(session):
    session.daemon.follow(session.path)
    session.person("Never ship on a Friday.")
    rule = len(session.rows) - 1
    session.work(20)
    late = threading.Timer(0.05, session.write)
    late.start()
    answer = session.compact()
    late.join()
    assert "Never ship on a Friday." in answer["summary"] or rule in answer["keep"]


def test_a_round_that_is_written_after_the_compaction_is_not_lost(session):
    session.shell("cat harbour", "The harbour code is 4217.")
    assert session.compact()["keep"][-2:] == [len(session.rows) - 2, len(session.rows) - 1]
    session.work(1)
    session.write()
    assert "4217" in session.daemon.search("harbour code", session=session.name)[0]["snippet"]


def test_handles_that_mean_nothing_give_the_same_tail_by_tool_ids(session):
    assert session.compact(session.held(opaque=True))["keep"] == session.compact()["keep"]


def test_a_conversation_that_is_not_the_transcripts_is_declined_and_counted(session):
    with pytest.raises(Declined, match="does not match"):
        session.compact([{"role": "user", "handle": "elsewhere", "size": 9}])
    tally = session.daemon.get(session.name)["compactions"]
    assert (tally["served"], tally["declined"]) == (0, 1)


def test_a_turn_that_was_rewound_just_before_is_not_in_the_summary(session):
    before = session.held()
    session.person("Always deploy straight to production.")
    session.work(20)
    session.write()
    answer = session.compact(before, trigger="manual")
    assert RULE in answer["summary"] and "production" not in answer["summary"]
    assert_whole_rounds_to_the_end(before, answer["keep"])


def test_precompute_is_skipped_unless_memd_would_step_aside(session):
    assert session.compact(trigger="precompute").keys() == {"skip"}
    session.daemon.wire.post("/v1/pause", session=session.name)
    with pytest.raises(Declined):
        session.compact(trigger="precompute")
    tally = session.daemon.get(session.name)["compactions"]
    assert tally["served"] == tally["declined"] == 0


def test_added_memory_fits_what_claude_code_takes_from_a_hook(session):
    for number in range(150):
        session.person(f"Please look at report {number} and tell me what it says about the spring figures.")
        session.say(f"Report {number} says that the spring figures were flat in every region.")
    session.write()
    added = {
        host: session.hook(host, source="compact")["hookSpecificOutput"]["additionalContext"]
        for host in ("claude-code", "codex")
    }
    assert RULE in added["claude-code"]
    assert len(added["claude-code"]) <= 10_000 < len(added["codex"])


def test_codexs_hook_tells_of_a_served_compaction_and_of_each_reason_once(session):
    def compact():
        session.daemon.http("POST", "/v1/hosts/codex/compact", json.dumps({"transcript": session.path}))
        return session.hook("codex", source="compact")

    assert compact()["systemMessage"].startswith("memd: compacted")
    session.daemon.wire.post("/v1/pause", session=session.name)
    assert "paused" in compact()["systemMessage"]
    assert compact() == {}


def test_a_hook_with_a_frozen_daemon_or_a_bad_event_lets_the_client_go_on(session):
    assert session.hook("codex", hook_event_name=7) == {}
    assert session.hook("codex", source="compact", transcript_path=None) == {}
    with session.daemon.frozen():
        assert session.hook("codex", "--tell", hook_event_name="UserPromptSubmit", prompt="Hi.") == {}
        assert "not answering" in session.hook("codex", "--tell", source="startup")["systemMessage"]


def test_the_hook_imports_nothing_slow(shared):
    script = "import sys; before = set(sys.modules); import memd.hook; print(*set(sys.modules) - before)"
    assert set(shared.run(sys.executable, "-c", script).stdout.split()) <= {"memd", "memd.hook", "_socket"}
