"""Accelerated load, to find leaks: `python -m benchmarks.endurance MINUTES`. Not part of the usual run.

Twenty sessions at a time are born, grow, are summarised, searched, edited and compacted, and are forgotten.
"""

import sys
import time
from collections import deque
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, report
from benchmarks.rig import resident_megabytes, rig
from tests.support.answers import answering, model_table
from tests.support.daemon import Daemon, append, routine, said
from tests.support.loopback import Loopback


def live(box: Daemon, seed: int) -> tuple[str, str, Path]:
    recording, path = box.story(seed, tasks=1)
    for _ in range(3):
        append(path, b"".join(recording.session(1)))
        box.post(recording.id, "compact")
    append(Path(box.get(recording.id)["memory_path"]), b"- A note.\n")
    box.search("webhook signature", session=recording.id)
    box.get(recording.id, "inspect")
    box.push(pushed := f"pushed-{seed}", said("Read it all.") + routine(100, f"part{seed}"), window=30_000)
    box.post(pushed, "view")
    return recording.id, pushed, path


def measure(minutes: float) -> Iterator[Figure]:
    with rig() as box, Loopback(answering()) as model:
        process = Path(f"/proc/{box.serve(model_table(model.url, 'openai', daily_tokens=10**12)).daemon.pid}")
        alive, samples, end = deque(), [], time.monotonic() + minutes * 60
        for seed in count():
            alive.append(live(box, seed))
            if len(alive) > 10:
                *ids, path = alive.popleft()
                for id in ids:
                    box.wire.post("/v1/forget", session=id)
                path.unlink()
            model.requests.clear()
            held = [len(list((process / part).iterdir())) for part in ("fd", "task")]
            samples.append((resident_megabytes(box.daemon.pid), *held, box.status()["tasks"]))
            if time.monotonic() > end:
                break
            time.sleep(1)
        errors = box.log.read_text().count("ERROR")
    quarter = len(samples) // 4
    yield Figure(f"Errors logged over {2 * len(samples)} sessions", errors, "", "<= 0")
    for column, name in enumerate(["resident MB", "descriptors", "threads", "tasks"]):
        early, late = (
            median(row[column] for row in part)
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        yield Figure(
            f"Growth in {name}, second quarter to last", late - early, "", "<= 2", f"{early:.0f} before"
        )


if __name__ == "__main__":
    report(measure(float(sys.argv[1])))
