"""`save` and `load`, between engines that share nothing else."""

import json

import pytest

from memd.client import Client, MemdError

OPTIONS = {"window": 16_000, "max_output": 1_000}


@pytest.fixture
def fresh():
    clients = []

    def session(**options):
        clients.append(Client(in_process=True))
        return clients[-1].session("ticket", **OPTIONS | options)

    yield session
    for client in clients:
        client.close()


def talk(session, turns):
    history = []
    for turn in range(turns):
        history.append({"role": "user", "content": f"Tell me of berth {turn}."})
        session.view(history)
        rows = " ".join(f"Berth {turn} was empty on day {day}." for day in range(100))
        history.append({"role": "assistant", "content": rows})
    return [*history, {"role": "user", "content": "Go on."}]


def test_another_engine_gives_the_same_view_and_the_state_does_not_grow_with_the_history(fresh):
    sizes = []
    for turns in 40, 120:
        first, second = fresh(), fresh(window=1_000_000)
        history = talk(first, turns)
        view, saved = first.view(history), first.save()
        second.load(history, saved)
        assert second.view(history) == view != history
        assert first.save() == saved and json.loads(saved)["version"] == 1
        sizes.append(len(saved))
    assert sizes[1] < 2 * sizes[0] < 10_000


def test_a_state_says_nothing_about_another_history(fresh):
    first, second = fresh(), fresh(window=1_000_000)
    history = talk(first, 20)
    history[0] = {"role": "user", "content": "A different beginning."}
    second.load(history, first.save())
    assert second.view(history) == history


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda saved: json.dumps(saved | {"version": 2}), "from a newer memd"),
        (lambda saved: json.dumps(saved | {"state": saved["state"][:40]}), "damaged"),
        (lambda saved: json.dumps(saved)[:-9], "not a state"),
        (lambda saved: None, "not a state"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(fresh, spoil, message):
    session = fresh()
    history = talk(session, 20)
    view = session.view(history)
    with pytest.raises(MemdError, match=message):
        session.load(history, spoil(json.loads(session.save())))
    assert session.view(history) == view
