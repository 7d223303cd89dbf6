"""Reading what a session's transcript has gained."""

from collections.abc import Callable
from pathlib import Path

import anyio

from memd.core.entries import Record
from memd.core.errors import Declined, MemdError
from memd.daemon.pacing import Pace
from memd.daemon.session import Session
from memd.daemon.sessions import Sessions
from memd.hosts import open_source
from memd.hosts.source import NotYet
from memd.store.files import signature

_LAG_SECONDS = 0.5
_POLL_SECONDS = 0.02


def read_some(sessions: Sessions, session: Session) -> bool:
    """Read one batch. Returns whether there is more.

    A transcript that is gone or unreadable is no error: what was stored from it still serves.
    """
    state = session.state
    if not state.transcript or sessions.paused(state):
        return False
    try:
        source = session.source or open_source(Path(state.transcript), state.cursor, state.member)
        session.source = None  # Until its batch is stored, the source is ahead of the session.
        batch = source.pull()
    except NotYet:
        return False
    except MemdError as error:
        session.update(problem=str(error))
        return False
    sessions.admit(source.header.project, state.repository)
    if source.cursor != state.cursor or batch.records or batch.restarted:
        session.take(
            batch.records,
            restart=batch.restarted,
            cursor=source.cursor,
            project=state.project or source.header.project,
            window=state.window or source.header.window,
            broken_lines=batch.broken + (0 if batch.restarted else state.broken_lines),
            problem="",
            last_written=_last_written(Path(state.transcript)),
        )
    session.source = source
    return batch.more


async def catch_up(sessions: Sessions, session: Session) -> None:
    """Read and stage everything that is new, the person's edits included."""
    pace = Pace()
    while read_some(sessions, session):
        await pace.rest()
    await session.stage()
    await session.read_edits()


async def wait_until(sessions: Sessions, session: Session, written: Callable[[], bool]) -> bool:
    """Hosts write their transcripts a little late. Returns whether what was waited for arrived."""
    with anyio.move_on_after(_LAG_SECONDS):
        while not written():
            if not read_some(sessions, session):
                await anyio.sleep(_POLL_SECONDS)
    return written()


async def go_to_leaf(sessions: Sessions, session: Session, leaf: str, *, may_rewind: bool = True) -> None:
    """Follow the host to its current record, which it may not have written yet, or has gone back to."""
    if not await wait_until(sessions, session, lambda: session.conversation.branch.knows(leaf)):
        raise Declined("The transcript has not caught up with the conversation.")
    conversation = session.conversation
    index = conversation.index_of(leaf)
    if index is None or (conversation.entries and index < conversation.rounds.starts[-1]):
        if not may_rewind:
            raise Declined("A preview changes nothing, so it cannot go back to an earlier record.")
        session.take([Record(f"memd-leaf-{leaf}", parent=leaf)])
    await session.stage()


def _last_written(transcript: Path) -> float:
    """A database's newest writes are in its log."""
    found = filter(None, map(signature, (transcript, Path(f"{transcript}-wal"))))
    return max((modified / 1e9 for _, _, modified in found), default=0.0)
