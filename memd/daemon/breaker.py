"""After three automatic compactions have failed in a row, memd makes no more until a manual one works."""

from collections.abc import Iterator
from contextlib import contextmanager

from memd.core.errors import Declined
from memd.core.pruning.decisions import Trigger
from memd.daemon.session import Session
from memd.store.sessions import SessionState

MOST_FAILURES = 3


def is_open(state: SessionState) -> bool:
    return state.failures >= MOST_FAILURES


@contextmanager
def attempt(session: Session, trigger: Trigger) -> Iterator[None]:
    automatic = trigger != "manual"
    if automatic and is_open(session.state):
        raise Declined("Three automatic compactions failed in a row; compact once by hand to try again.")
    try:
        yield
    except Exception:
        session.update(failures=session.state.failures + automatic)
        raise
    session.update(failures=0)
