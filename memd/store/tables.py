"""The database's small tables, each behind the class that holds its SQL."""

import time
from collections.abc import Sequence
from pathlib import PurePath

from msgspec import Struct

from memd.core.briefing.recap import Recap
from memd.core.memory.facts import Insight
from memd.core.view.decisions import Decision
from memd.store.commits import CommitLog
from memd.store.database import Database, pack, unpack
from memd.store.handovers import HandoverStore
from memd.store.sessions import SessionStore


class Scope(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One session with its subagents, one project with the folders inside it, or everything."""

    session: str = ""
    project: str = ""

    def holds(self, id: str, parent: str, project: str) -> bool:
        if self.session:
            return self.session in (id, parent)
        return not self.project or PurePath(project).is_relative_to(self.project)


class Pauses:
    """The scopes that are paused."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.scopes = [Scope(*row) for row in db.execute("SELECT session, project FROM pauses")]

    def pause(self, scope: Scope) -> None:
        self._keep([*dict.fromkeys([*self.scopes, scope])])

    def resume(self, scope: Scope) -> None:
        """Lift the pause on `scope`; on everything, lift them all."""
        self._keep([paused for paused in self.scopes if scope not in (paused, Scope())])

    def hold(self, id: str, parent: str, project: str) -> bool:
        return any(scope.holds(id, parent, project) for scope in self.scopes)

    def _keep(self, scopes: list[Scope]) -> None:
        with self._db:
            self._db.execute("DELETE FROM pauses")
            self._db.executemany("INSERT INTO pauses VALUES (?, ?)", [(s.session, s.project) for s in scopes])
        self.scopes = scopes


class ShimContacts:
    """When each client's shim or hook last called the daemon."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def note(self, host: str) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO shim_contacts VALUES (?, ?)", (host, time.time()))

    def last(self, host: str) -> float:
        row = self._db.execute("SELECT time FROM shim_contacts WHERE host = ?", (host,)).fetchone()
        return float(row[0]) if row else 0.0


class Spend:
    """The tokens spent on models, by UTC day and by whose account."""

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
        rows = self._db.execute("SELECT account FROM spend WHERE day = ? AND stopped", (today(),))
        return [account for (account,) in rows]

    def history(self, days: int) -> list[tuple[str, int]]:
        query = "SELECT day, sum(tokens) FROM spend GROUP BY day ORDER BY day DESC LIMIT ?"
        return self._db.execute(query, (days,)).fetchall()


def today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())


class DecisionLog:
    """Each session's decisions about its requests, in order."""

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


class Insights:
    """What a model made of each span, by the span's content. It is all that the job queue needs."""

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


class Recaps:
    """Each session's recap."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, session: str) -> Recap | None:
        row = self._db.execute("SELECT recap FROM recaps WHERE session = ?", (session,)).fetchone()
        return unpack(row[0], Recap) if row else None

    def keep(self, session: str, recap: Recap) -> None:
        if recap != self.of(session):
            with self._db:
                self._db.execute("INSERT OR REPLACE INTO recaps VALUES (?, ?)", (session, pack(recap)))


class Tables:
    """The tables that have rows for each session."""

    def __init__(self, db: Database) -> None:
        self.sessions = SessionStore(db)
        self.commits = CommitLog(db)
        self.decisions = DecisionLog(db)
        self.insights = Insights(db)
        self.handovers = HandoverStore(db)
        self.recaps = Recaps(db)
