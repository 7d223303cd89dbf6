"""The records that lead to the current leaf, out of all that a host has written."""

from collections.abc import Sequence

from msgspec import Struct

from memd.core.conversation.entries import ROOT, Kind, Origin, Record
from memd.core.conversation.lazy import Lazy


class Links(Struct):
    """How records hang together. A record's number is its place among all that were ever added."""

    numbers: list[int] = []  # Of the records on the branch.
    positions: dict[str, int] = {}  # Their ids, in order.
    rewound: dict[str, tuple[int, str]] = {}  # Each other record's number, and its parent's id.
    by_identity: dict[str, int] = {}  # Numbers too.
    original: dict[str, str] = {}  # By the id of a copy.
    newest_copy: dict[str, str] = {}


class Branch:
    """The path from a transcript's first record to its current one. A rewind changes it."""

    def __init__(self, added: Sequence[Record], links: Links) -> None:
        self.links = links
        self.records = Lazy(len(links.numbers), lambda position: added[links.numbers[position]])
        self._added = added

    def add(self, number: int) -> int:
        """Make a record the leaf, unless it repeats one. Returns how many earlier records stayed."""
        record, links = self._added[number], self.links
        if (record.parent is None or record.loose) and record.id in links.positions:
            return len(self.records)
        original = self._added[links.by_identity.get(record.identity, number)].id
        if original != record.id and original in links.positions:
            links.original[record.id] = original
            links.newest_copy[original] = record.id
            return len(self.records)
        kept = len(self.records) if record.parent is None else self._go_to(record.parent, record.loose)
        if record.id not in links.positions:
            self._append(number)
        return kept

    def knows(self, id: str) -> bool:
        """Whether the record has been seen, on this branch or another."""
        return id in self.links.positions or id in self.links.rewound or id in self.links.original

    def position(self, id: str) -> int | None:
        return self.links.positions.get(self.links.original.get(id, id))

    def host_id(self, id: str) -> str:
        """The id under which the host knows a record now."""
        return self.links.newest_copy.get(id, id)

    def _append(self, number: int) -> None:
        record, links = self._added[number], self.links
        links.rewound.pop(record.id, None)
        links.positions[record.id] = len(links.numbers)
        links.numbers.append(number)
        self.records.extend([record])
        if record.identity:
            links.by_identity[record.identity] = number

    def _go_to(self, id: str, loose: bool) -> int:
        links = self.links
        id = links.original.get(id, id)
        if id != ROOT and id not in links.positions and id not in links.rewound:
            return len(self.records)
        revived: dict[str, int] = {}
        while id != ROOT and id not in links.positions and id not in revived:
            revived[id], id = links.rewound[id]
        kept = links.positions.get(id, -1) + 1
        if loose and not revived:
            kept = self._end_of_round(kept)
        self._truncate(kept)
        for number in reversed(revived.values()):
            self._append(number)
        return kept

    def _truncate(self, length: int) -> None:
        links = self.links
        ids = [links.positions.popitem()[0] for _ in links.numbers[length:]]
        for id, parent in zip(ids, [*ids[1:], next(reversed(links.positions), ROOT)], strict=False):
            links.rewound[id] = links.numbers.pop(), parent
        self.records.truncate(length)

    def _end_of_round(self, at: int) -> int:
        """Without a message of the person's to take back, a stray parent is no rewind."""
        for later in range(at, len(self.records)):
            entries = self.records[later].entries
            if any(entry.origin is Origin.PERSON and entry.kind is Kind.TEXT for entry in entries):
                return later
        return len(self.records)
