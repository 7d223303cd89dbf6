"""The tokens that memd has spent on models today, by UTC, and through whose account."""

import time

from memd.store.database import Database


class Spend:
    def __init__(self, db: Database) -> None:
        self._db = db

    def by_account(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT account, tokens FROM spend WHERE day = ?", (today(),)))

    def total(self) -> int:
        return sum(self.by_account().values())

    def add(self, account: str, tokens: int, day: str = "") -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO spend (day, account, tokens) VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET tokens = tokens + ?3",
                (day or today(), account, tokens),
            )

    def stop(self, account: str) -> None:
        """Use an account no more today."""
        with self._db:
            self._db.execute(
                "INSERT INTO spend VALUES (?, ?, 0, 1) ON CONFLICT DO UPDATE SET stopped = 1",
                (today(), account),
            )

    def stopped(self) -> list[str]:
        return [
            row[0]
            for row in self._db.execute("SELECT account FROM spend WHERE day = ? AND stopped", (today(),))
        ]

    def history(self, days: int) -> list[tuple[str, int]]:
        query = "SELECT day, sum(tokens) FROM spend GROUP BY day ORDER BY day DESC LIMIT ?"
        return self._db.execute(query, (days,)).fetchall()


def today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())
