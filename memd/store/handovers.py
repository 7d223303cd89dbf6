"""The table of hand-overs. Those that a rewind has passed stay, since the session may return to them."""

from memd.core.conversation.conversation import Conversation
from memd.core.handover.handover import Handover, stands
from memd.store.database import Database, pack, unpack


class HandoverStore:
    """Each session's hand-overs, by the entries that they saw."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, session: str) -> list[Handover]:
        rows = self._db.execute("SELECT handover FROM handovers WHERE session = ?", (session,))
        return [unpack(blob, Handover) for (blob,) in rows]

    def keep(self, session: str, handover: Handover) -> None:
        row = session, handover.seen, handover.checksum, pack(handover)
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO handovers VALUES (?, ?, ?, ?)", row)

    def shared(self, conversation: Conversation, project: str) -> list[Handover]:
        """Those of the project's sessions that began as this conversation does, as a fork's parent did."""
        query = "SELECT handovers.rowid, seen, checksum FROM handovers JOIN sessions ON id = session"
        rows = self._db.execute(f"{query} WHERE project = ?", (project,)).fetchall()
        found = {(seen, checksum): id for id, seen, checksum in rows if stands(seen, checksum, conversation)}
        return [self._numbered(id) for id in found.values()]

    def _numbered(self, id: int) -> Handover:
        (blob,) = self._db.execute("SELECT handover FROM handovers WHERE rowid = ?", (id,)).fetchone()
        return unpack(blob, Handover)
