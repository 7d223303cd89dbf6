"""A PostgreSQL server of a test's own, which listens only on a socket in a scratch folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.sandbox import wait_for

_INITDB = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
needs_postgres = pytest.mark.skipif(not _INITDB, reason="PostgreSQL is not installed")


@contextmanager
def postgres():
    """Gives the connection string."""
    programs = Path(_INITDB).resolve().parent
    with tempfile.TemporaryDirectory(prefix="memd-") as folder:
        options = {"cwd": folder, "env": {}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.getuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run([programs / "initdb", "-N", "-E", "UTF8", "-U", "memd", "data"], check=True, **options)
        start = [programs / "postgres", "-D", "data", "-F", "-k", folder, "-h", ""]
        ready = [programs / "pg_isready", "-h", folder, "-U", "memd"]
        with subprocess.Popen(start, **options) as server:
            try:
                wait_for(lambda: subprocess.run(ready, **options).returncode == 0, 60)
                yield f"host={folder} user=memd dbname=postgres"
            finally:
                server.send_signal(signal.SIGINT)
