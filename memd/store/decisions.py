"""Each session's pruning decisions, in order."""

from collections.abc import Sequence

from memd.core.pruning.decisions import Decision
from memd.store.database import Database, pack, unpack


class DecisionLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def load(self, session: str) -> list[Decision]:
        rows = self._db.execute(
            "SELECT decision FROM decisions WHERE session = ? ORDER BY number", (session,)
        )
        return [unpack(blob, Decision) for (blob,) in rows]

    def save(self, session: str, decisions: Sequence[Decision], unchanged: int) -> None:
        """Make `decisions` the log, given that the first so many are stored already."""
        rows = [(session, n, pack(decision)) for n, decision in enumerate(decisions[unchanged:], unchanged)]
        with self._db:
            self._db.execute("DELETE FROM decisions WHERE session = ? AND number >= ?", (session, unchanged))
            self._db.executemany("INSERT INTO decisions VALUES (?, ?, ?)", rows)
