"""Keeping up: with one append, with a huge transcript, and with a hundred sessions at once."""

import json
import time
from collections.abc import Iterator
from itertools import cycle
from random import Random
from statistics import median

from watchfiles import watch

from benchmarks.figures import Figure, milliseconds, percentile, report
from benchmarks.rig import resident_megabytes, rig, socket_floor, until_quiet
from memd.demo.transcript import Recording
from tests.support.daemon import append
from tests.support.sandbox import wait_for


def visible() -> Figure:
    with rig() as box:
        recording, path = box.serve("").story(tasks=3)
        samples, floors = [], []
        for _ in range(40):
            time.sleep(0.2)
            before, started = box.listed(recording.id)["context_tokens"], time.perf_counter()
            append(path, recording.assistant("Another step is done."))
            while box.listed(recording.id)["context_tokens"] == before:
                time.sleep(0.002)
            samples.append((time.perf_counter() - started) * 1000)
        events = watch(box.project, step=30, debounce=90, rust_timeout=100, yield_on_timeout=True)
        next(events)
        for _ in range(10):
            floors.append(milliseconds(lambda: (append(box.project / "probe", b"x"), next(events))))
    return Figure(
        "Append to visible in status: median",
        median(samples),
        "ms",
        "<= 100",
        f"{median(floors):.0f} ms to the file event",
    )


def catching_up(megabytes: int) -> Iterator[Figure]:
    with rig() as box:
        other, _ = box.serve("").story(tasks=6)
        recording = Recording(1)
        path = box.root / f"{recording.id}.jsonl"
        with path.open("wb") as file:
            while file.tell() < megabytes * 1e6:
                file.writelines(recording.session())
        with path.open("rb") as file:
            parsing = milliseconds(lambda: sum(1 for line in file if json.loads(line))) / 1000
        until_quiet(box)
        started, samples = time.perf_counter(), []
        append(path.rename(box.watched / path.name), recording.person("Go on."))
        while not box.listed(recording.id).get("ready"):
            samples.append(milliseconds(lambda: box.post(other.id, "compact")))
            time.sleep(0.05)
        speed, floor = (
            megabytes / (time.perf_counter() - started),
            f"{megabytes / parsing:.0f} MB/s to parse it",
        )
        yield Figure(f"Catch up on {megabytes} MB", speed, "MB/s", ">= 5", floor)
        yield Figure("  meanwhile, serve another session: p99", percentile(samples, 0.99), "ms", "<= 50")


def hundred() -> Iterator[Figure]:
    """Each starts at 85K tokens and gains a 3K-token round every five seconds, for a minute."""
    with rig() as box:
        box.serve("")
        stories, random, samples = [box.story(seed, tasks=3) for seed in range(100)], Random(0), []
        until_quiet(box)
        growing, started = cycle(stories), time.monotonic()
        for step in range(1_200):
            recording, path = next(growing)
            append(path, recording.read("event"))
            time.sleep(max(0, started + (step + random.random()) * 0.05 - time.monotonic()))
            if step % 4 == 0:
                id = random.choice(stories)[0].id
                samples.append(milliseconds(lambda id=id: box.post(id, "compact")))
        wait_for(lambda: all(session["ready"] for session in box.status()["sessions"]))
        yield Figure(
            "100 sessions growing: serving p99", percentile(samples, 0.99), "ms", "<= 50", socket_floor(5_000)
        )
        yield Figure(
            "100 sessions growing: resident memory", resident_megabytes(box.daemon.pid), "MB", "<= 300"
        )


def measure() -> Iterator[Figure]:
    yield visible()
    yield from catching_up(20)
    yield from catching_up(200)
    yield from hundred()


if __name__ == "__main__":
    report(measure())
