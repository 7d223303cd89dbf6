"""How long an agent waits for its compaction, measured at the socket."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, milliseconds, percentile, report
from benchmarks.rig import python_floor, rig, socket_floor, until_quiet
from memd.demo.transcript import Recording
from tests.support import corpus
from tests.support.answers import model_table
from tests.support.daemon import Daemon, append
from tests.support.loopback import Hang, Loopback

ROUNDS = 200


def served(box: Daemon, id: str, path: Path, recording: Recording) -> list[float]:
    """Each request follows a new round at once, so it has to read that round first."""
    until_quiet(box)
    samples = []
    for number in range(ROUNDS):
        append(path, recording.tool("Bash", f"{number} passed\n" * 20, command="pytest -q"))
        samples.append(milliseconds(lambda: box.post(id, "compact")))
        time.sleep(0.1)
    return samples


def generated(settings: str, tasks: int) -> tuple[list[float], int]:
    with rig() as box:
        recording, path = box.serve(settings).story(tasks=tasks)
        return served(box, recording.id, path, recording), len(box.post(recording.id, "compact")["summary"])


def real() -> Iterator[Figure]:
    with rig() as box:
        paths = [
            corpus.unpack(packed, box.root) for packed in corpus.FILES if packed.parent.name == "claude-code"
        ]
        box.serve("")
        sessions = {box.follow(path): path for path in paths}
        id = min(sessions, key=lambda id: abs(box.get(id)["context_tokens"] - 170_000))
        samples = served(box, id, sessions[id], Recording())
        yield Figure("Serve a real 170K session: median", median(samples), "ms", "<= 5")
        yield Figure("Serve a real 170K session: p99", percentile(samples, 0.99), "ms", "<= 25")
        path = min(paths, key=lambda path: abs(path.stat().st_size - 4e6))
        runs = [milliseconds(lambda: box.run("memd", "compact", str(path))) / 1000 for _ in range(5)]
        parse = python_floor(f"import json; [json.loads(line) for line in open({str(path)!r})]") / 1000
        name = f"memd compact on a real {path.stat().st_size / 1e6:.1f} MB file"
        yield Figure(name, median(runs), "s", "<= 1.5", f"{parse:.2f} s to start Python and parse it")


def measure() -> Iterator[Figure]:
    usual, size = generated("", tasks=6)
    yield Figure("Serve the demo's 170K session: median", median(usual), "ms", "<= 5", socket_floor(size))
    yield Figure("Serve the demo's 170K session: p99", percentile(usual, 0.99), "ms", "<= 25")
    long, size = generated("", tasks=60)
    yield Figure("Serve one ten times as long: median", median(long), "ms", "<= 10", socket_floor(size))
    yield Figure("Serve one ten times as long: p99", percentile(long, 0.99), "ms", "<= 50")
    with Loopback(lambda request: Hang()) as model:
        hanging, _ = generated(model_table(model.url, "openai"), tasks=6)
    yield Figure(
        "Serve while the model hangs: median",
        median(hanging),
        "ms",
        "<= 5",
        f"{median(usual):.1f} ms with none",
    )
    if corpus.FILES:
        yield from real()


if __name__ == "__main__":
    report(measure())
