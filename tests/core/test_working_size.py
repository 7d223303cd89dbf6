"""The simulation of a smaller working size."""

import pytest

from memd.core.compaction.thresholds import Thresholds
from memd.core.compaction.working_size import saving, together, within
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Entry, Kind, Origin, Record
from memd.core.view.pruning import Pruning


def session(*sizes, gap=10):
    conversation = Conversation()
    for call, size in enumerate(sizes, 1):
        entry = Entry(f"r{call}", Origin.ASSISTANT, Kind.TEXT, f"Step {call}.", time=call * gap)
        conversation.add(Record(entry.id, (entry,), usage=size))
    return conversation


def test_the_two_costs_by_hand():
    found = saving(session(20_000, 160_000, 170_000, 180_000), 200_000, Pruning())
    # As it was: 350K read and 180K written. Smaller: 20K, 160K for the hand-over and 80K read; 250K written.
    assert found.actual == (17_500 + 360_000, 35_000 + 360_000)
    assert found.simulated == pytest.approx((13_000 + 500_000 + 14_000, 26_000 + 500_000 + 14_000), abs=200)
    assert found.compactions == 1


def test_a_long_stay_in_a_large_context_is_what_pays():
    found = saving(session(*range(20_000, 700_000, 1_000)), 200_000, Pruning())
    assert all(new < old * 0.6 for old, new in zip(found.actual, found.simulated, strict=True))
    assert together([found, found]).actual == tuple(2 * cost for cost in found.actual)


def test_a_cache_that_has_expired_is_written_again():
    warm, cold = (
        saving(session(20_000, 160_000, 170_000, gap=gap), 200_000, Pruning()) for gap in (60, 7_200)
    )
    assert (warm.actual[1], cold.actual[1]) == (18_000 + 340_000, 700_000)


@pytest.mark.parametrize("sizes", [(20_000, 150_000), (20_000, 160_000, 168_000, 40_000, 60_000), ()])
def test_a_session_that_stayed_within_the_size_would_not_change(sizes):
    assert saving(session(*sizes), 200_000, Pruning()) is None


def test_a_working_size_never_raises_the_threshold():
    assert within(Thresholds(1_000_000), 300_000).threshold == 267_000
    assert within(Thresholds(128_000, 16_000), 300_000).threshold == 99_000
