"""The lasting facts of hand-overs, in project memory. The answers are scripted."""

from pathlib import Path

import pytest

from tests.support.daemon import replied, routine, said
from tests.support.handovers import GOAL, handover

REDIS, MOVED = "The tests need a Redis on port 6379.", "The tests need a Redis on port 6380."
BILLING = "The staging database is shared with billing."


def hand_over(memd, id, *facts):
    """A session nears its threshold, and its own model answers with these facts."""
    messages = (
        said(f"Check every record of {id}. {' '.join(facts)}") + routine(120, id) + replied("Half done.")
    )
    memd.push(id, messages, window=40_000)
    job = memd.post(id, "jobs/next", side_request=True, standalone=False)["job"]
    memd.post(id, f"jobs/{job}", text=handover(Lasting="\n- ".join(facts)))
    assert memd.listed(id)["handover_written"]
    return memd.wire.post("/v1/projects", project=str(memd.project))


def texts(project):
    return [line.partition(") ")[2] for line in project["memory"]]


def test_they_are_marked_with_their_source_and_a_later_one_replaces_an_earlier(memd):
    first = hand_over(memd, "monday", REDIS, BILLING)["memory"][0]
    assert first.startswith("(model, monday:s1-s") and first.endswith(REDIS)
    assert texts(hand_over(memd, "tuesday", MOVED, BILLING)) == [BILLING, MOVED]
    assert "of monday" in memd.expand_all("tuesday", first.removeprefix("(model, ").partition(")")[0])
    briefing = memd.run("memd", "project", "--briefing").stdout
    assert "- (model, tuesday:s1" in briefing and f"Goal, by a model: {GOAL}" in briefing


@pytest.mark.parametrize("edit", ["", "The tests need a Redis on port 7000."])
def test_one_that_the_person_deleted_or_changed_does_not_come_back(memd, edit):
    path = Path(hand_over(memd, "monday", REDIS, BILLING)["folder"], "MEMORY.md")
    lines = path.read_text().splitlines(True)
    path.write_text("".join(line.replace(REDIS, edit) for line in lines if edit or REDIS not in line))
    assert texts(hand_over(memd, "tuesday", MOVED)) == [edit] * bool(edit) + [BILLING]


def test_they_go_with_a_forgotten_session(memd):
    hand_over(memd, "monday", REDIS)
    memd.wire.post("/v1/forget", session="monday")
    assert b"Redis" not in memd.stored_bytes()


def test_they_can_be_turned_off(box):
    assert hand_over(box.serve("[recall]\nlasting_facts = false"), "monday", REDIS)["memory"] == []
