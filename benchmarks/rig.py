"""A scratch daemon with the real tokenizer, and ways to weigh it. Reads /proc, so it needs Linux."""

import math
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from statistics import median
from threading import Thread

from benchmarks.figures import milliseconds
from memd.store.vocabulary import vocabulary_path
from tests.support.daemon import Daemon


@contextmanager
def rig() -> Iterator[Daemon]:
    """Not started yet."""
    with Daemon() as box:
        box.places.cache.mkdir(parents=True)
        shutil.copy(
            str(files("tiktoken_ext") / "data" / "cl100k_base.tiktoken"), vocabulary_path(box.places.cache)
        )
        yield box


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def processor_seconds(pid: int) -> float:
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def until_quiet(box: Daemon, seconds: float = 6) -> None:
    """Wait until background work, such as indexing, has ended."""
    used = -math.inf
    while (now := processor_seconds(box.daemon.pid)) - used > 0.03 * seconds:
        used = now
        time.sleep(seconds)


def socket_floor(size: int) -> str:
    near, far = socket.socketpair()

    def answer() -> None:
        while far.recv(1):
            far.sendall(bytes(size))

    with near, far:
        (thread := Thread(target=answer)).start()
        trips = [
            milliseconds(lambda: (near.send(b"?"), near.recv(size, socket.MSG_WAITALL))) for _ in range(200)
        ]
        near.shutdown(socket.SHUT_WR)
        thread.join()
    return f"{median(trips):.2f} ms for the same bytes over a bare socket"


def python_floor(code: str) -> float:
    return median(
        milliseconds(lambda: subprocess.run([sys.executable, "-c", code], check=True)) for _ in range(5)
    )
