"""`memd serve`: start everything, and stop it cleanly on a signal."""

import gc
import logging
import os
import signal
import socket
from contextlib import AbstractContextManager, closing, nullcontext

import anyio
import uvicorn

from memd import __version__, config
from memd.daemon.api import application
from memd.daemon.engine import Engine
from memd.daemon.listening import listener, notify, sole_instance
from memd.daemon.routes import ROUTES
from memd.daemon.schedule import run_chores
from memd.places import Places
from memd.store.database import Database, open_database

log = logging.getLogger(__name__)


class _Http(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # The daemon stops as a whole, below.


def serve(places: Places) -> None:
    os.umask(0o077)
    # journald and launchd add the time.
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("memd").setLevel(logging.INFO)
    settings = config.load(places.config)
    with (
        sole_instance(places.lock),
        closing(open_database(places.database)) as db,
        listener(places.socket) as line,
    ):
        anyio.run(_run, places, settings, db, line)
    log.info("memd has stopped.")


async def _run(places: Places, settings: config.Config, db: Database, line: socket.socket) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        engine = Engine(places, settings, db)
        options = uvicorn.Config(
            application(engine, ROUTES),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=2,
        )
        http = _Http(options)
        gc.freeze()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(engine.run)
            tasks.start_soon(run_chores, engine.chores())
            async with anyio.create_task_group() as serving:
                serving.start_soon(http.serve, [line])
                notify("READY=1")
                log.info("memd %s is listening on %s.", __version__, places.socket)
                await anext(signals)
                notify("STOPPING=1")
                http.should_exit = True
            tasks.cancel_scope.cancel()
