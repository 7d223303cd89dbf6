"""The records that lead to the current leaf, out of all that a host has written."""

from memd.core.conversation.entries import ROOT, Kind, Origin, Record


class Branch:
    """The path from a transcript's first record to its current one. A rewind changes it."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._position: dict[str, int] = {}
        self._nodes: dict[str, tuple[Record, str]] = {}  # Every record seen, with its parent's id.
        self._by_identity: dict[str, str] = {}
        self._original: dict[str, str] = {}
        self._newest_copy: dict[str, str] = {}

    def add(self, record: Record) -> int:
        """Make `record` the leaf, unless it repeats one. Returns how many earlier records stayed."""
        if (record.parent is None or record.loose) and record.id in self._position:
            return len(self.records)
        original = self._by_identity.get(record.identity, record.id)
        if original != record.id and original in self._position:
            self._original[record.id] = original
            self._newest_copy[original] = record.id
            return len(self.records)
        kept = len(self.records) if record.parent is None else self._go_to(record.parent, record.loose)
        if record.id not in self._position or self._position[record.id] >= len(self.records):
            self._append(record)
        return kept

    def knows(self, id: str) -> bool:
        """Whether the record has been seen, on this branch or another."""
        return id in self._nodes or id in self._original

    def position(self, id: str) -> int | None:
        return self._position.get(self._original.get(id, id))

    def host_id(self, id: str) -> str:
        """The id under which the host knows a record now."""
        return self._newest_copy.get(id, id)

    def _append(self, record: Record) -> None:
        self._nodes[record.id] = record, self.records[-1].id if self.records else ROOT
        self._position[record.id] = len(self.records)
        self.records.append(record)
        if record.identity:
            self._by_identity[record.identity] = record.id

    def _go_to(self, id: str, loose: bool) -> int:
        id = self._original.get(id, id)
        if id != ROOT and id not in self._nodes:
            return len(self.records)
        revived: dict[str, Record] = {}
        while id != ROOT and id not in self._position and id not in revived:
            revived[id], id = self._nodes[id][0], self._nodes[id][1]
        kept = self._position.get(id, -1) + 1
        if loose and not revived:
            kept = self._end_of_round(kept)
        for record in self.records[kept:]:
            del self._position[record.id]
        del self.records[kept:]
        for record in reversed(revived.values()):
            self._append(record)
        return kept

    def _end_of_round(self, at: int) -> int:
        """Without a message of the person's to take back, a stray parent is no rewind."""
        for later in range(at, len(self.records)):
            entries = self.records[later].entries
            if any(entry.origin is Origin.PERSON and entry.kind is Kind.TEXT for entry in entries):
                return later
        return len(self.records)
