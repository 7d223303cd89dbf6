"""The daemon's engine and routes on a thread of another program, with no socket and no watched folders."""

import atexit
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

import anyio
import httpx2
import msgpack
from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from memd import config
from memd.core.errors import Unavailable, from_code
from memd.daemon.engine import Engine
from memd.daemon.server.listening import sole_instance
from memd.places import Places
from memd.store.database import open_database
from memd.wire import MSGPACK, encode


class Embedded:
    """Answers as `Wire.request` does. With no `home`, everything is kept in a temporary folder."""

    def __init__(self, home: Path | None) -> None:
        with ExitStack() as stack:
            places = Places.under(
                home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memd-")))
            )
            settings = config.load(places.config)
            settings = replace(settings, watch=replace(settings.watch, roots=()))
            stack.enter_context(sole_instance(places.lock))
            self._portal = stack.enter_context(start_blocking_portal())
            self._routes = stack.enter_context(
                self._portal.wrap_async_context_manager(_run(places, settings))
            )
            self._running = stack.pop_all()
        self._closed = False
        atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        self._running.close()

    def request(self, method: str, route: str, body: object = None) -> Any:
        if self._closed:
            raise Unavailable("The in-process engine has been closed.")
        request = httpx2.Request(
            method, f"http://memd{route}", content=encode(body), headers={"Content-Type": MSGPACK}
        )
        status, answer = self._portal.call(self._exchange, request)
        if status >= 400:
            raise from_code(answer["error"]["code"], answer["error"]["message"])
        return answer

    async def _exchange(self, request: httpx2.Request) -> tuple[int, Any]:
        response = await self._routes.handle_async_request(request)
        return response.status_code, msgpack.unpackb(await response.aread())


@asynccontextmanager
async def _run(places: Places, settings: config.Config) -> AsyncIterator[httpx2.ASGITransport]:
    with closing(open_database(places.database)) as db:
        engine = Engine(places, settings, db)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(engine.run)
            yield httpx2.ASGITransport(engine.app)
            tasks.cancel_scope.cancel()
