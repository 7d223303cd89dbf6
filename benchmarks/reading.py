"""How fast each host's transcripts are read, masking included. Needs the corpus."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure, report
from memd.hosts import open_source
from tests.support import corpus


def _seconds_to_read(path: Path) -> float:
    started = time.process_time()
    source = open_source(path)
    while source.pull().more:
        pass
    return time.process_time() - started


def measure() -> Iterator[Figure]:
    for host in sorted({packed.parent.name for packed in corpus.FILES}):
        with TemporaryDirectory() as folder:
            paths = [corpus.unpack(one, Path(folder)) for one in corpus.FILES if one.parent.name == host]
            megabytes = sum(path.stat().st_size for path in paths) / 1e6
            seconds = min(sum(map(_seconds_to_read, paths)) for _ in range(3))
        yield Figure(f"Reading {len(paths)} {host} transcripts", megabytes / seconds, "MB/s", ">= 10")


if __name__ == "__main__":
    report(measure())
