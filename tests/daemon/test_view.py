"""The view route on transcripts, where the host records folds and may compact by itself."""

import pytest

from memd.core.errors import Declined, MemdError
from tests.support.agent import filler
from tests.support.checks import RULE
from tests.support.transcripts import ClaudeCode, OpenCode, Pi, sample


class Followed:
    def __init__(self, daemon, transcript, folder):
        self.daemon, self.transcript, self.folder = daemon, transcript, folder
        if isinstance(transcript, Pi):  # Under one id, the daemon would take it for a copy of the last.
            transcript.rows[0]["id"] = folder.name
        else:
            transcript.id = folder.name
        transcript.person(RULE)
        path = str(transcript.save(folder))
        self.id = daemon.wire.post("/v1/sessions", transcript=path, window=60_000, max_output=4_000)["id"]

    def view(self, **body):
        self.transcript.save(self.folder)
        return self.daemon.post(self.id, "view", **{"idle_seconds": 0} | body)

    def fold(self):
        for step in range(40):
            self.transcript.shell(f"make part{step}", filler(3_000, step))
            if (answer := self.view())["action"] == "fold":
                return answer
        raise AssertionError("no fold")


@pytest.fixture(params=[Pi, OpenCode])
def followed(request, shared, tmp_path):
    return Followed(shared, request.param(), tmp_path)


def test_recording_a_fold_changes_no_edit_and_the_next_fold_keeps_its_base(followed):
    folded = followed.fold()
    prefix, record = folded["edits"][0], folded["record"]
    assert RULE in record["summary"] and record["keep_from"] == prefix["keep_from"]
    followed.transcript.compact(record["summary"])
    after = followed.view()
    assert (after["record"], after["edits"], after["action"]) == (None, folded["edits"], "")
    assert after["used"] == pytest.approx(folded["used"], abs=100)
    second = followed.fold()
    assert second["edits"][0]["texts"][0] == prefix["texts"][0] and RULE in second["record"]["summary"]
    assert followed.daemon.get(followed.id)["compactions"]["committed"] == 2


def test_the_hosts_own_compaction_ends_a_fold(followed):
    followed.fold()
    followed.transcript.compact("The host's summary.")
    after = followed.view()
    assert after["record"] is None and "replace_prefix" not in [edit["op"] for edit in after["edits"]]
    assert RULE in followed.fold()["record"]["summary"]


def test_the_first_view_of_an_old_transcript_finds_the_cache_cold(followed):
    for step in range(7):
        followed.transcript.shell(f"make part{step}", filler(100))
    edits = followed.view(idle_seconds=None)["edits"]
    assert [edit["part"] for edit in edits if edit["op"] == "clear"] == ["result", "result"]


def test_a_line_deleted_by_hand_leaves_the_base_at_the_next_fold(shared, tmp_path):
    followed = Followed(shared, Pi(), tmp_path)
    followed.fold()
    lines = shared.get(followed.id, "memory")["text"].splitlines()
    shared.post(followed.id, "memory", text="\n".join(line for line in lines if "vendor/" not in line))
    (base,) = followed.fold()["edits"][0]["texts"]
    assert RULE not in base


def test_wrapup_by_command_a_pause_and_a_bad_body(shared, tmp_path):
    followed = Followed(shared, Pi(), tmp_path)
    followed.transcript.shell("make", filler(12_000))
    followed.transcript.say("Built.")
    followed.view()
    assert "memd: compacted" in shared.run("memd", "wrapup", followed.id).stdout
    assert followed.view()["record"]
    unshaped = shared.follow(sample(ClaudeCode).save(tmp_path, "other"))
    assert "use /compact" in shared.run("memd", "wrapup", unshaped, check=False).stderr
    with pytest.raises(MemdError, match="trigger"):
        followed.view(trigger="now")
    shared.wire.post("/v1/pause", session=followed.id)
    with pytest.raises(Declined, match="paused"):
        followed.view()
