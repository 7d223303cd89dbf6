"""`memd serve`: start everything, start it over if what it stands on is lost, and stop on a signal."""

import gc
import logging
import os
import signal
import socket
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

import anyio
import uvicorn

from memd import __version__, config
from memd.daemon.engine import Engine
from memd.daemon.server.listening import listener, notify, sole_instance
from memd.places import Places
from memd.store.database import Database, is_damage, open_database, set_aside
from memd.store.files import inode

log = logging.getLogger(__name__)

_CHECK_SECONDS = 2
_PARTING_SECONDS = 1


class _Http(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.closing = anyio.Event()

    async def main_loop(self) -> None:
        await self.closing.wait()  # uvicorn's own wakes ten times a second, which is most of an idle budget.

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # The daemon stops as a whole, below.


def run_daemon(places: Places) -> None:
    os.umask(0o077)
    os.environ.pop("ANTHROPIC_LOG", None)  # The SDK would write each request into the log.
    # journald and launchd add the time.
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("memd").setLevel(logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.CRITICAL)  # It would log each request that a stop cuts off.
    anyio.run(_serve, places, config.load(places.config))
    log.info("memd has stopped.")


async def _serve(places: Places, settings: config.Config) -> None:
    stopping = anyio.Event()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        while not stopping.is_set():
            with sole_instance(places.lock), listener(places.socket) as sock:
                while True:
                    try:
                        with closing(open_database(places.database)) as db, sock.dup() as own:
                            await _run(places, settings, db, own, signals, stopping)
                        break
                    except* sqlite3.Error as errors:
                        if not errors.subgroup(is_damage):
                            raise
                        set_aside(places.database)


async def _run(
    places: Places,
    settings: config.Config,
    db: Database,
    sock: socket.socket,
    signals: AsyncIterator[int],
    stopping: anyio.Event,
) -> None:
    engine = Engine(places, settings, db)
    options = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": _PARTING_SECONDS}
    http = _Http(uvicorn.Config(engine.app, ws="none", lifespan="off", **options))  # type: ignore[arg-type]

    async def answer() -> None:
        with anyio.CancelScope(shield=True):  # It ends by `closing`, so that answers under way get out.
            await http.serve([sock])

    async def until_signalled() -> None:
        await anext(signals)
        stopping.set()
        notify("STOPPING=1")
        tasks.cancel_scope.cancel()

    gc.freeze()
    async with anyio.create_task_group() as tasks:
        for task in answer, until_signalled, engine.run:
            tasks.start_soon(task)
        notify("READY=1")
        log.info("memd %s is listening on %s.", __version__, places.socket)
        try:
            await _until_lost(places.database, places.lock, places.socket)
        finally:
            http.closing.set()
        tasks.cancel_scope.cancel()


async def _until_lost(*paths: Path) -> None:
    opened = list(map(inode, paths))
    while list(map(inode, paths)) == opened:  # noqa: ASYNC110 (no event says that a folder was deleted)
        await anyio.sleep(_CHECK_SECONDS)
    log.warning("memd's files were deleted or replaced; starting over.")
