"""What code knows exactly about a session, folded from its entries."""

from memd.core.entries import Entry, Kind, Tool


class Ledger:
    def __init__(self) -> None:
        self.read: dict[str, int] = {}  # Path to the index of its latest read, oldest first.
        self.skills: dict[str, str] = {}  # Name to body, oldest first.
        self.plan = ""

    def add(self, entry: Entry, index: int, ref: str) -> None:
        if entry.tool is Tool.READ:
            for path in entry.paths:
                self.read.pop(path, None)
                self.read[path] = index
        elif entry.kind is Kind.SKILL:
            self.skills[entry.name] = entry.text
        elif entry.kind is Kind.PLAN:
            self.plan = entry.text
