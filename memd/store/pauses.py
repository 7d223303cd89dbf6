"""What the person has told memd to leave alone for now."""

from pathlib import PurePath

from msgspec import Struct

from memd.store.database import Database


class Scope(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One session with its subagents, one project with the folders inside it, or everything."""

    session: str = ""
    project: str = ""

    def holds(self, id: str, parent: str, project: str) -> bool:
        if self.session:
            return self.session in (id, parent)
        return not self.project or PurePath(project).is_relative_to(self.project)


class Pauses:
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
