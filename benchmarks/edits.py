"""What the log of revisions holds and costs after months of updates to a full MEMORY.md."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, milliseconds, report
from memd.core.memory.facts import Fact, Section
from memd.store.memory_file import MemoryFile
from memd.store.revisions import Revisions

UPDATES, LINES, NEW_LINES = 3_000, 300, 10


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        file, path = MemoryFile(Path(folder)), Path(folder) / ".revisions"
        largest, held = 0, []
        for update in range(UPDATES):
            numbers = range(update * NEW_LINES, update * NEW_LINES + LINES)
            size = path.stat().st_size if update else 0
            file.write([Fact(f"finding:{n:08}", Section.DECISIONS, f"finding {n:05} " * 10) for n in numbers])
            largest = max(largest, size)
            if path.stat().st_size < size:
                held.append(sum(1 for _ in Revisions(path).written()))
        yield Figure(f"the largest log in {UPDATES} updates", largest / 1024, "KB", "<= 1024")
        yield Figure("the fewest revisions that it held", min(held), "")
        file.path.write_text(f"{file.read()}- a note\n")
        yield Figure("taking in a saved file", milliseconds(file.read_edits), "ms")


if __name__ == "__main__":
    report(measure())
