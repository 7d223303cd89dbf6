"""What the daemon costs when it has nothing to do, and how soon it is ready."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.figures import Figure, milliseconds, report
from benchmarks.rig import processor_seconds, python_floor, resident_megabytes, rig
from memd.demo.transcript import Recording
from tests.support.answers import answering, model_table
from tests.support.loopback import Loopback

IDLE_SECONDS = 65  # Long enough to hold a sweep.
LIBRARIES = "import apscheduler.schedulers.asyncio, starlette.applications, tiktoken, uvicorn, watchfiles"


def bare_megabytes(code: str) -> str:
    probe = f"{code}; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    return f"{int(subprocess.check_output([sys.executable, '-c', probe])) / 1000:.0f} MB for the libraries"


def measure() -> Iterator[Figure]:
    with rig() as box:
        old = Recording().person("Hello.")
        for number in range(5_000):
            (path := box.watched / f"project{number % 100}" / f"{number}.jsonl").parent.mkdir(exist_ok=True)
            path.write_bytes(old)
            os.utime(path, (1e9, 1e9))
        starts = []
        for _ in range(5):
            starts.append(milliseconds(lambda: box.serve("")) / 1000)
            box.stop()
        floor = f"{python_floor(LIBRARIES) / 1000:.2f} s to import the libraries"
        yield Figure("Start with 5,000 old transcripts", median(starts), "s", "<= 1", floor)
        box.serve().story(tasks=6)
        time.sleep(10)
        used = processor_seconds(box.daemon.pid)
        time.sleep(IDLE_SECONDS)
        yield Figure(
            "Idle: share of a core",
            (processor_seconds(box.daemon.pid) - used) / IDLE_SECONDS * 100,
            "%",
            "<= 0.5",
        )
        yield Figure("Idle: resident, with the tokenizer", resident_megabytes(box.daemon.pid), "MB", "<= 100")
        runs = [milliseconds(lambda: box.run("memd", "status")) for _ in range(11)]
        floor = f"{python_floor('import typer, rich.console'):.0f} ms to import typer and rich"
        yield Figure("memd status, whole process", median(runs), "ms", "<= 300", floor)
    with rig() as box, Loopback(answering()) as model:
        box.env["TEST_KEY"] = "unused"
        box.serve(model_table(model.url)).story(tasks=6)
        time.sleep(15)
        calls = len(model.requests)
        time.sleep(IDLE_SECONDS)
        floor = bare_megabytes(f"{LIBRARIES}, anthropic")
        yield Figure(
            "Idle: resident, with a model SDK too", resident_megabytes(box.daemon.pid), "MB", "<= 160", floor
        )
        yield Figure("Idle: calls to the model", len(model.requests) - calls, "", "<= 0")


if __name__ == "__main__":
    report(measure())
