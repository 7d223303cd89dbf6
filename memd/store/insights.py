"""What a model made of each span, by the span's content. It is a cache, and all that the job queue needs."""

from memd.core.facts import Insight
from memd.store.database import Database, pack, unpack


class Insights:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, session: str) -> dict[str, Insight]:
        rows = self._db.execute(
            "SELECT key, insight FROM insights WHERE session = ? AND insight NOT NULL", (session,)
        )
        return {key: unpack(blob, Insight) for key, blob in rows}

    def shared(self, key: str, project: str) -> Insight | None:
        """From another session of the project that holds the same span, as a fork does."""
        row = self._db.execute(
            "SELECT insight FROM insights JOIN sessions ON id = session"
            " WHERE key = ? AND project = ? AND insight NOT NULL",
            (key, project),
        ).fetchone()
        return unpack(row[0], Insight) if row else None

    def keep(self, session: str, key: str, insight: Insight) -> None:
        with self._db:
            self._db.execute(
                "INSERT OR REPLACE INTO insights VALUES (?, ?, 0, ?)", (session, key, pack(insight))
            )

    def discarded(self, session: str) -> dict[str, int]:
        """How many answers were discarded, for each span that has none."""
        query = "SELECT key, discarded FROM insights WHERE session = ? AND insight IS NULL"
        return dict(self._db.execute(query, (session,)))

    def discard(self, session: str, key: str, times: int) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO insights VALUES (?, ?, ?, NULL)", (session, key, times))
