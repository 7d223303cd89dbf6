"""A data folder that the release wrote, opened by the present daemon under the release's configuration.

These tests hold what a compaction means, and leave its layout free to change.
"""

import json
import lzma
import shutil
import time
from contextlib import contextmanager

import pytest

from memd.client import Client
from tests.released import FIXTURES, ROOT, stored
from tests.released.stored import FOLLOWED, PUSHED
from tests.support.daemon import Daemon, append, routine, said
from tests.support.sandbox import wait_for
from tests.support.transcripts import PROJECT

ANSWERS = json.loads((FIXTURES / "answers.json").read_text())
TRANSCRIPT = lzma.decompress((FIXTURES / "transcript.jsonl.xz").read_bytes())
MESSAGES = json.loads(lzma.decompress((FIXTURES / "messages.json.xz").read_bytes()))


@contextmanager
def upgraded(transcript=True):
    with Daemon() as box:
        shutil.copytree(FIXTURES / "data", box.places.data)
        shutil.copy(FIXTURES / "config.toml", box.places.config)
        origin = box.places.data / "sessions" / FOLLOWED / "origin.json"
        origin.write_text(origin.read_text().replace(ROOT, str(box.root)))
        path = box.root / f"{FOLLOWED}.jsonl"
        if transcript:
            path.write_bytes(TRANSCRIPT)
        stored.change_session(box.places.database, FOLLOWED, transcript=str(path))
        for id in FOLLOWED, PUSHED:  # Or retention would delete them, as the fixtures age.
            stored.change_session(box.places.database, id, last_used=time.time())
        yield box.serve()


@pytest.fixture(scope="module", params=["followed", "transcript gone", "pushed"])
def session(request):
    with upgraded(transcript=request.param != "transcript gone") as box:
        yield box, PUSHED if request.param == "pushed" else FOLLOWED


def assert_edits_hold(box, id):
    for text in stored.summary(box, id), box.get(id, "memory")["text"]:
        wanted = (stored.KEPT, *stored.NOTES.values(), *stored.CHANGED.values())
        assert [phrase for phrase in wanted if phrase not in text] == []
        assert [phrase for phrase in (*stored.DELETED, *stored.CHANGED) if phrase in text] == []


def test_the_backup_outlasts_doctor_but_not_the_forgetting_of_a_session_in_it():
    with upgraded() as box:
        backup = box.places.data / "memd.db.format-4"
        assert "trial session" in box.report("doctor")["checks"]["database"] and backup.exists()
        box.run("memd", "forget", PUSHED)
        assert not list(box.places.data.glob("memd.db.format*"))


def test_hand_edits_hold(session):
    assert_edits_hold(*session)


def test_spans_keep_their_references_and_bounds(session):
    box, id = session
    assert stored.spans(box, id) == ANSWERS[id]["spans"]


def test_the_pin_the_correction_and_the_models_summary_hold(session):
    box, id = session
    assert [box.get(id, f"spans/{ref}")["pinned"] for ref in ("s1", "s4")] == [False, True]
    summary = stored.summary(box, id)
    assert stored.CORRECTION in summary
    assert stored.INSIGHT in summary


def test_originals_are_expanded_and_found(session):
    box, id = session
    first = box.expand_all(id, "s1")
    assert "Never round before tax. Use pnpm, not npm." in first
    assert ("basket = 000000003\n" * 230).strip() in first
    hit = box.search("shipping estimate islands", session=id)[0]
    assert "estimate for islands" in box.expand_all(id, hit["ref"])


def test_the_log_of_compactions_is_kept(session):
    box, id = session
    assert box.get(id)["compactions"]["served"] == ANSWERS[id]["served"]
    assert stored.KEPT in json.dumps(box.get(id, f"compactions/{ANSWERS[id]['served']}"))


def test_project_memory_and_a_pause_are_kept():
    with upgraded() as box:
        project = box.wire.post("/v1/projects", project=PROJECT)
        assert project["memory"] == [stored.REMEMBERED["memory"]]
        assert project["notes"] == [stored.REMEMBERED["note"]]
        assert stored.REMEMBERED["memory"] in box.wire.post("/v1/briefing", project=PROJECT)["text"]
        assert [scope.get("project") for scope in box.status()["paused"]] == [stored.PAUSED]


def test_its_sessions_get_titles_and_are_in_the_briefing():
    with upgraded() as box:
        assert wait_for(lambda: box.listed(FOLLOWED)["title"])
        ref = f"[{box.listed(FOLLOWED)['short_id']}:handover]"
        assert ref in box.wire.post("/v1/briefing", project=PROJECT)["text"]


def test_a_followed_session_goes_on_from_where_it_was():
    with upgraded() as box:
        more = stored.transcript()
        held = len(more.data)
        more.person("Rename the checkout button.")
        more.shell("cat notes.txt", "Nothing unusual.\n" * 3_000)
        more.say("It is renamed.")
        append(box.root / f"{FOLLOWED}.jsonl", more.data[held:])
        assert "Rename the checkout button." in stored.summary(box, FOLLOWED)
        assert stored.spans(box, FOLLOWED)[:4] == ANSWERS[FOLLOWED]["spans"][:4]
        assert_edits_hold(box, FOLLOWED)


def test_edits_survive_when_the_database_is_built_again():
    with upgraded() as box:
        box.stop()
        for path in box.places.data.glob("memd.db*"):
            path.unlink()
        assert_edits_hold(box.serve(), FOLLOWED)
        assert box.get(FOLLOWED, "spans/s4")["pinned"]


def test_a_pushed_session_goes_on_from_where_it_was():
    with upgraded() as box:
        more = said("Rename the checkout button.") + routine(48)
        assert box.push(PUSHED, more, len(MESSAGES), project=PROJECT)["cursor"] == len(MESSAGES + more)
        assert "Rename the checkout button." in stored.summary(box, PUSHED)
        assert_edits_hold(box, PUSHED)


def test_a_fold_still_shapes_the_clients_view():
    with upgraded() as box, Client(box.places.data) as client:
        session = client.session(PUSHED, project=PROJECT)
        view = session.view(MESSAGES)
        assert session.state["action"] == ""
        assert len(view) < len(MESSAGES)
        assert stored.CORRECTION in json.dumps(view[0])
