"""The commit log: each compaction that was asked for, and what became of it."""

import time
from typing import Literal

from msgspec import Struct

from memd.core.plan import Compaction
from memd.store.database import Database, pack, unpack

# A served compaction is committed once its plan's id is seen in the conversation.
Outcome = Literal["served", "committed", "declined", "observed"]


class Logged(Struct, frozen=True):
    time: float
    outcome: Outcome
    reason: str
    milliseconds: float
    compaction: Compaction | None


class Tally(Struct):
    served: int = 0
    committed: int = 0
    declined: int = 0
    observed: int = 0
    reasons: dict[str, int] = {}


class CommitLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, session: str, outcome: Outcome, compaction: Compaction, milliseconds: float) -> None:
        self._insert(session, outcome, "", milliseconds, compaction.id, pack(compaction))

    def decline(self, session: str, reason: str) -> None:
        self._insert(session, "declined", reason, 0.0, "", None)

    def commit(self, session: str, plan: str) -> None:
        with self._db:
            self._db.execute(
                "UPDATE compactions SET outcome = 'committed'"
                " WHERE id = (SELECT max(id) FROM compactions WHERE session = ? AND plan = ?)",
                (session, plan),
            )

    def history(self, session: str) -> list[Logged]:
        return self._select("ORDER BY id", session)

    def last(self, session: str) -> Logged | None:
        return next(iter(self._select("ORDER BY id DESC LIMIT 1", session)), None)

    def tally(self, session: str) -> Tally:
        tally = Tally()
        query = "SELECT outcome, reason, count(*) FROM compactions WHERE session = ? GROUP BY 1, 2"
        for outcome, reason, count in self._db.execute(query, (session,)):
            setattr(tally, outcome, getattr(tally, outcome) + count)
            if reason:
                tally.reasons[reason] = count
        tally.served += tally.committed
        return tally

    def _select(self, order: str, session: str) -> list[Logged]:
        query = "SELECT time, outcome, reason, milliseconds, compaction FROM compactions WHERE session = ?"
        return [
            Logged(when, outcome, reason, milliseconds, unpack(blob, Compaction) if blob else None)
            for when, outcome, reason, milliseconds, blob in self._db.execute(f"{query} {order}", (session,))
        ]

    def _insert(
        self, session: str, outcome: Outcome, reason: str, milliseconds: float, plan: str, blob: bytes | None
    ) -> None:
        with self._db:
            if blob:  # Of the plans that no host took up, only the newest is worth its space.
                forget = "UPDATE compactions SET compaction = NULL WHERE session = ? AND outcome = 'served'"
                self._db.execute(f"{forget} AND compaction NOT NULL", (session,))
            row = session, time.time(), outcome, reason, milliseconds, plan, blob
            self._db.execute("INSERT INTO compactions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
