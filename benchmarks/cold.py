"""Work that a daemon has not just done: after a restart, a rewind or a fork, at a start, and in deleting.

Each figure is the daemon's processor time. `python -m benchmarks.cold 4 40` leaves out the largest session.
"""

import json
import lzma
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from statistics import median
from unittest.mock import patch

import anyio

from benchmarks.figures import Figure, report
from benchmarks.rig import processor_seconds, resident_megabytes, rig, until_quiet
from memd import config
from memd.daemon.engine import Engine
from memd.demo.transcript import Recording
from memd.hosts.decoding import objects
from memd.store.database import open_database
from tests.support import corpus
from tests.support.daemon import Daemon, append
from tests.support.sandbox import wait_for
from tests.support.transcripts import Pi

RUNS = 5
_ID = re.compile(rb'(?<=")(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|toolu_\w+|msg_\w+)(?=")')


def long_session(recording: Recording) -> Iterator[bytes]:
    """Endless rows: the corpus's Claude Code sessions end to end, or without it the demo's, over and over."""
    real = [packed for packed in corpus.FILES if packed.parent.name == "claude-code"]
    while not real:
        yield from recording.session()
    last = None
    for number, packed in enumerate(cycle(real)):
        lines = _ID.sub(rb"\g<0>-%d" % number, lzma.decompress(packed.read_bytes())).split(b"\n")
        for row in (row for line in lines for row, _ in objects(line) if row):
            if "uuid" in row:  # Under other ids and at another time, or it would be taken for a copy.
                row["timestamp"] = f"{2000 + number}{row.get('timestamp', '')[4:]}"
                row["parentUuid"], last = last, row["uuid"]
            yield json.dumps(row | {"sessionId": recording.id}, separators=(",", ":")).encode() + b"\n"


def write_session(path: Path, recording: Recording, megabytes: int) -> None:
    with path.open("wb") as file:
        for row in long_session(recording):
            if file.write(row) and file.tell() > megabytes * 1e6:
                break
        file.write(recording.person("Go on.").replace(b'"parentUuid": null, ', b""))
        file.writelines(recording.session(1))


def spent(box: Daemon, action: Callable[[], object]) -> float:
    before = processor_seconds(box.daemon.pid)
    action()
    return (processor_seconds(box.daemon.pid) - before) * 1000


def first_compaction(box: Daemon, path: Path) -> float:
    """As a shim asks for it: the session is opened, and then compacted."""
    box.stop()
    box.serve()
    until_quiet(box, seconds=0.5)
    return spent(box, lambda: box.post(box.follow(path), "compact"))


def rewind(box: Daemon, recording: Recording, path: Path) -> float:
    """The last turn is taken back and begun again. The time runs until a compaction has been served."""
    append(path, turn := b"".join(recording.session(1)))
    box.get(recording.id)
    until_quiet(box)
    again = json.loads(recording.person("No, do it otherwise."))
    again["parentUuid"] = json.loads(turn.partition(b"\n")[0])["parentUuid"]
    row = json.dumps(again).encode() + b"\n"
    return spent(box, lambda: (append(path, row), box.post(recording.id, "compact")))


def forks() -> Iterator[Figure]:
    """Of a generated session, as pi writes them: a line that names the parent, and then its rows."""
    transcript, recording, size = Pi(), Recording(), 0
    while size < 40e6:
        transcript.person("Look at the next modules.")
        for _ in range(20):
            transcript.shell("cat event.py", output := recording.read("event").decode())
            size += len(json.dumps(output))
        transcript.say("They are in order.")
    with rig() as box:
        box.serve("").wire.timeout = 1_000
        box.follow(parent := transcript.save(box.watched))

        def fork(id: str, rows: list[object]) -> float:
            transcript.rows = [first | {"id": id, "parentSession": str(parent)}, *rows]
            path = transcript.save(box.root, id)
            until_quiet(box)
            return spent(box, lambda: box.post(box.follow(path), "compact"))

        first, *rows = transcript.rows
        yield Figure("Fork at the end, 40 MB", fork("whole", rows), "ms", "<= 300")
        yield Figure("Fork from a turn earlier, 40 MB", fork("earlier", rows[:-42]), "ms", "<= 300")


def one_session(megabytes: int) -> Iterator[Figure]:
    with rig() as box:
        recording = Recording()
        write_session(path := box.watched / f"{recording.id}.jsonl", recording, megabytes)
        box.serve("").wire.timeout = 1_000
        afresh = f"{spent(box, lambda: box.follow(path)) / 1000:.1f} s to read it at first"
        until_quiet(box)
        cold = median(first_compaction(box, path) for _ in range(RUNS))
        target = f"<= {100 if megabytes <= 4 else 300}"
        yield Figure(f"First compaction after a restart, {megabytes} MB", cold, "ms", target, afresh)
        yield Figure("  resident memory after it", resident_megabytes(box.daemon.pid), "MB")
        if megabytes == 40:
            rewinds = (rewind(box, recording, path) for _ in range(RUNS))
            yield Figure("Rewind of one turn, 40 MB", median(rewinds), "ms", "<= 50")


def followed(box: Daemon, sessions: int, rows: Callable[[Recording], bytes]) -> None:
    """Leave a stopped daemon with sessions that it found by itself, read and indexed."""
    box.serve("")
    for recording in map(Recording, range(sessions)):
        (box.watched / f"{recording.id}.jsonl").write_bytes(rows(recording))
    wait_for(lambda: until_quiet(box) or len(box.status()["sessions"]) == sessions, seconds=1_000)
    box.stop()


def start() -> Iterator[Figure]:
    with rig() as box:
        until_quiet(box.serve(""))
        empty = f"{processor_seconds(box.daemon.pid):.2f} s with none"
        box.stop()
        followed(box, 2_000, lambda recording: recording.person("Look.") + recording.read("event"))
        until_quiet(box.serve())
        used = processor_seconds(box.daemon.pid)
        yield Figure("Start with 2,000 sessions, and the first seconds", used, "s", "<= 1", empty)
        yield Figure("  sessions loaded", box.status()["sessions_in_memory"], "", "<= 0")


def deleting(settings: str, days_later: int) -> float:
    """The seconds that it takes to delete 100 or more of 115 sessions, here, with the clock set on."""

    async def expire() -> float:
        with closing(open_database(box.places.database)) as db:
            engine, before = Engine(box.places, config.load(box.places.config), db), time.process_time()
            await engine.retention.expire()
            assert len(engine.sessions.all()) <= 15
            return time.process_time() - before

    with rig() as box:
        followed(box, 115, lambda recording: b"".join(recording.session(1)))
        box.configure(f'[watch]\nroots = ["{box.watched}"]\n[retention]\n{settings}')
        with patch("time.time", return_value=time.time() + days_later * 86_400):
            return anyio.run(expire)


def measure(sizes: tuple[int, ...] = (4, 40, 190)) -> Iterator[Figure]:
    for megabytes in sizes:
        yield from one_session(megabytes)
    yield from forks()
    yield from start()
    by_age = f"{deleting('days = 1', days_later=2):.2f} s by age"
    yield Figure("Delete 100 sessions for size", deleting("max_megabytes = 1", 1), "s", "<= 1.5", by_age)


if __name__ == "__main__":
    report(measure(tuple(map(int, sys.argv[1:]))) if sys.argv[1:] else measure())
