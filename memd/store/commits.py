"""The commit log: each compaction that was asked for, and what became of it."""

import time
from enum import StrEnum

from msgspec import Struct

from memd.core.compaction.compact import Compaction
from memd.store.database import Database, pack, unpack

_ADDED = "The client compacted by itself, and memd added its memory afterwards."


class Outcome(StrEnum):
    """What became of a request for a compaction."""

    SERVED = "served"
    COMMITTED = "committed"  # Served, and then seen in the conversation.
    DECLINED = "declined"
    OBSERVED = "observed"  # Made, but only for `memd show`.
    ADDED = "added"  # The host never asked, and memd added its memory to the host's own summary.


class Logged(Struct, frozen=True):
    """One request for a compaction, as the log has it."""

    time: float
    outcome: Outcome
    reason: str
    milliseconds: float
    compaction: Compaction | None


class Tally(Struct):
    """How often each outcome, and each reason for declining, has occurred."""

    served: int = 0
    committed: int = 0
    declined: int = 0
    observed: int = 0
    added: int = 0
    reasons: dict[str, int] = {}


class CommitLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, session: str, outcome: Outcome, compaction: Compaction, milliseconds: float) -> None:
        self._insert(session, outcome, "", milliseconds, compaction.id, pack(compaction))

    def decline(self, session: str, reason: str) -> None:
        self._insert(session, Outcome.DECLINED, reason, 0.0, "", None)

    def note_added(self, session: str) -> None:
        self._insert(session, Outcome.ADDED, _ADDED, 0.0, "", None)

    def commit(self, session: str, id: str) -> None:
        with self._db:
            self._db.execute(
                "UPDATE compactions SET outcome = 'committed'"
                " WHERE id = (SELECT max(id) FROM compactions WHERE session = ? AND plan = ?)",
                (session, id),
            )

    def find(self, session: str, id: str) -> Compaction | None:
        query = "SELECT compaction FROM compactions WHERE session = ? AND plan = ? AND compaction NOT NULL"
        row = self._db.execute(query, (session, id)).fetchone()
        return unpack(row[0], Compaction) if row else None

    def history(self, session: str) -> list[Logged]:
        return self._select("ORDER BY id", session)

    def last(self, session: str) -> Logged | None:
        return next(iter(self._select("ORDER BY id DESC LIMIT 1", session)), None)

    def last_committed(self, session: str) -> float:
        """When the last compaction that went into the conversation was made, or zero."""
        query = "SELECT max(time) FROM compactions WHERE session = ? AND outcome = 'committed'"
        return self._db.execute(query, (session,)).fetchone()[0] or 0.0

    def tally(self, session: str) -> Tally:
        tally = Tally()
        query = "SELECT outcome, reason, count(*) FROM compactions WHERE session = ? GROUP BY 1, 2"
        for outcome, reason, count in self._db.execute(query, (session,)):
            setattr(tally, outcome, getattr(tally, outcome) + count)
            if reason and outcome != Outcome.ADDED:
                tally.reasons[reason] = count
        tally.served += tally.committed
        return tally

    def _select(self, order: str, session: str) -> list[Logged]:
        query = "SELECT time, outcome, reason, milliseconds, compaction FROM compactions WHERE session = ?"
        return [
            Logged(when, Outcome(outcome), reason, milliseconds, unpack(blob, Compaction) if blob else None)
            for when, outcome, reason, milliseconds, blob in self._db.execute(f"{query} {order}", (session,))
        ]

    def _insert(
        self, session: str, outcome: Outcome, reason: str, milliseconds: float, id: str, blob: bytes | None
    ) -> None:
        with self._db:
            if blob:  # Of those that no host took up, only the newest is worth its space.
                forget = "UPDATE compactions SET compaction = NULL WHERE session = ? AND outcome = 'served'"
                self._db.execute(f"{forget} AND compaction NOT NULL", (session,))
            row = session, time.time(), outcome, reason, milliseconds, id, blob
            self._db.execute("INSERT INTO compactions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
