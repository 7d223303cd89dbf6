"""Hand-overs in the daemon, with scripted answers. This shows nothing about their quality."""

from pathlib import Path

import pytest

from memd.core.errors import NotFound
from tests.support.answers import answer, model_table
from tests.support.daemon import replied, routine, said
from tests.support.handovers import GOAL, HISTORY, REMAINING, handover, is_standalone
from tests.support.loopback import Loopback, Reply
from tests.support.sandbox import wait_for
from tests.support.transcripts import ClaudeCode

HOST = '[model]\nprovider = "host"'


def near_its_threshold(box):
    transcript = ClaudeCode()
    transcript.person("Check every record.")
    for size in range(30_000, 152_000, 4_000):
        transcript.shell(f"check {size}", "A record is sound.\n" * 200)
        transcript.say("Going on.", usage=size)
    path = transcript.save(box.project)
    return box.follow(path), path


def offer(box, id):
    return box.post(id, "jobs/next", side_request=True)


def summary(box, id):
    return box.post(id, "compact", preview=True)["summary"]


def printed(box, *command):
    return " ".join(box.run("memd", *command).stdout.split())


def test_without_a_model_a_clients_offer_is_not_taken_up(box):
    id, path = near_its_threshold(box.serve(""))
    assert offer(box, id) == {}
    assert "with no hand-over" in printed(box, "status", id)
    assert "Side requests: 1; needed before a threshold: 1." in printed(box, "replay", path)


def test_an_answer_is_masked_stored_shown_and_can_be_edited(box):
    id, _ = near_its_threshold(box.serve(HOST))
    job = offer(box, id)
    assert job["side_request"] and "[1] Check every record." in job["prompt"]
    assert "by the session's own model, once one is due" in printed(box, "status", id)
    text = handover(Findings="The database is at postgres://app:hunter2hunter2@db")
    box.post(id, f"jobs/{job['job']}", text=text, tokens=153_000, cached_tokens=150_000)
    assert offer(box, id) == {}
    assert box.status()["model"]["tokens_today"] == 3_000 + 15_000
    assert b"hunter2" not in box.stored_bytes()

    box.stop()
    assert GOAL in summary(box.serve(), id) and HISTORY in summary(box, id)
    assert REMAINING in printed(box, "show", id)
    assert "HAND-OVER" in printed(box, "status")
    memory = Path(box.listed(id)["memory_path"])
    lines = memory.read_text().splitlines(keepends=True)
    memory.write_text("".join(line for line in lines if REMAINING not in line))
    assert GOAL in summary(box, id) and REMAINING not in summary(box, id) + printed(box, "show", id)


def test_a_compaction_waits_for_no_answer_and_one_that_comes_twice_is_refused(box):
    id, _ = near_its_threshold(box.serve(HOST))
    route = f"jobs/{offer(box, id)['job']}"
    assert "## Hand-over" not in box.post(id, "compact")["summary"]
    box.post(id, route, text=handover())
    assert GOAL in summary(box, id)
    with pytest.raises(NotFound):
        box.post(id, route, text=handover())


@pytest.mark.parametrize(
    ("error", "is_quota"),
    [("429 rate_limit", True), ("input length and `max_tokens` exceed context limit: 190000 + 32000", False)],
)
def test_a_side_request_that_is_too_long_is_not_taken_for_a_quota(box, error, is_quota):
    id, _ = near_its_threshold(box.serve(HOST))
    box.post(id, f"jobs/{offer(box, id)['job']}", error=error)
    assert ("quota" in box.status()["model"]["last_error"]) == is_quota


def test_another_model_writes_it_from_the_record_and_the_newest_rounds(box):
    box.env["TEST_KEY"] = "not-a-key"
    with Loopback(lambda request: Reply(handover() if is_standalone(request) else answer())) as model:
        box.serve(model_table(model.url))
        box.push("s", said("Check every record.") + routine(100) + replied("Half are done."), window=40_000)
        wait_for(lambda: box.listed("s")["handover_written"])
    assert GOAL in summary(box, "s")
    assert box.listed("s")["handover"] == "standalone"
    assert "part24.py" in next(filter(is_standalone, model.requests)).text
