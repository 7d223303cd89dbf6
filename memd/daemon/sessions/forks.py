"""Beginning a fork with what memd has stored of its parent, so that the same bytes are not read twice.

It gets the parent's records up to the last bookmark within the bytes that the two share, and reads the rest.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from memd.core.errors import MemdError
from memd.daemon.background import step
from memd.daemon.sessions.registry import Sessions
from memd.daemon.sessions.session import Session
from memd.hosts import forks_of
from memd.hosts.files import last_written
from memd.hosts.source import READER_VERSION
from memd.store.sessions import Bookmark


async def inherit(session: Session, sessions: Sessions) -> None:
    """`session` has read nothing yet."""
    path, forks = Path(session.state.transcript), forks_of(session.state.host)
    with suppress(MemdError):
        if not forks or session.state.history_lost or not (source := forks.parent_of(path)):
            return
        if not (parent := next(iter(sessions.store.reading(str(source))), None)):
            return
        marks = [
            mark for mark in sessions.store.bookmarks(parent.id) if mark.reader_version == READER_VERSION
        ]
        written, cursor_after = last_written(path), cache(partial(forks.cursor_after, path, source))
        mark = await step(partial(_last_shared, marks, cursor_after), is_long=True)
        # The parent may have been read again meanwhile.
        if mark and (batches := sessions.store.batches_up_to(parent.id, mark)):
            fields = {"cursor": cursor_after(mark.cursor), "last_written": written}
            await session.begin_with(batches, mark, sessions.folder_of(parent.id), **fields)


def _last_shared(marks: Sequence[Bookmark], cursor_after: Callable[[bytes], bytes | None]) -> Bookmark | None:
    if marks and cursor_after(marks[-1].cursor):
        return marks[-1]
    shared = bisect_left(marks, True, key=lambda mark: not cursor_after(mark.cursor))
    return marks[shared - 1] if shared else None
