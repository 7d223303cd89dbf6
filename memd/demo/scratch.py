"""A real daemon in a folder of its own, which sees nothing of the user's and leaves nothing behind."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from memd.core.errors import Unavailable
from memd.places import Places
from memd.wire import Wire

_START_SECONDS = 60


class Scratch(NamedTuple):
    places: Places
    root: Path  # The one folder that it watches.

    @property
    def wire(self) -> Wire:
        return Wire(self.places.socket)

    @contextmanager
    def daemon(self) -> Iterator["subprocess.Popen[bytes]"]:
        home = str(self.places.data)
        command = [sys.executable, "-m", "memd", "serve"]
        environment = {"HOME": home, "MEMD_HOME": home, "PYTHONPATH": os.pathsep.join(sys.path)}
        with (
            (self.places.data / "log").open("wb") as log,
            subprocess.Popen(command, env=environment, cwd=home, stderr=log) as process,
        ):
            try:
                self._await(process)
                yield process
            finally:
                process.terminate()

    def _await(self, process: "subprocess.Popen[bytes]") -> None:
        deadline = time.monotonic() + _START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            try:
                self.wire.get("/v1/health")
                return
            except Unavailable:
                time.sleep(0.01)
        raise Unavailable(f"The daemon did not start: {(self.places.data / 'log').read_text().strip()}")


@contextmanager
def scratch_folder(settings: str = "") -> Iterator[Scratch]:
    # Not under $TMPDIR, which can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="memd-", dir="/tmp") as folder:
        scratch = Scratch(Places.under(Path(folder)), Path(folder, "transcripts"))
        scratch.root.mkdir()
        scratch.places.config.write_text(f'[watch]\nroots = ["{scratch.root}"]\n{settings}')
        yield scratch
