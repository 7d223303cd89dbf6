"""The same client for asyncio. Whatever may wait for memd runs on a worker thread."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from memd.client.connection import Client
from memd.client.history import Json

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

P = ParamSpec("P")
T = TypeVar("T")

_CALLBACKS = ("provider", "before_compaction", "after_compaction")


def _threaded(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def wait(*args: P.args, **kwargs: P.kwargs) -> T:
        import asyncio

        return await asyncio.to_thread(function, *args, **kwargs)

    return wait


class AsyncSession:
    """`Session`, with `await` before each method that reaches memd. Callbacks may be coroutine functions."""

    def __init__(self, client: Client, id: str, options: dict[str, Any]) -> None:
        callbacks = {name: self._on_the_loop(options[name]) for name in _CALLBACKS if options.get(name)}
        self._session = session = client.session(id, **options | callbacks)
        self._loop: AbstractEventLoop
        self._busy = Lock()
        self.id = id
        self.recover, self.tools, self.server_clearing = (
            session.recover,
            session.tools,
            session.server_clearing,
        )
        self.view = self._in_turn(session.view)
        self.wrapup = self._in_turn(session.wrapup)
        self.record = self._in_turn(session.record)
        self.save = self._in_turn(session.save)
        self.load = self._in_turn(session.load)
        self.run_tool = _threaded(session.run_tool)
        self.status = _threaded(session.status)
        self.compact = _threaded(session.compact)
        self.memory = _threaded(session.memory)
        self.expand = _threaded(session.expand)
        self.augment = _threaded(session.augment)
        self.search = _threaded(session.search)

    @property
    def state(self) -> Json:
        return self._session.state

    async def call(self, send: Callable[[list[Any]], Awaitable[T]], history: Sequence[Any]) -> T:
        while True:
            messages = await self.view(history)
            try:
                reply = await send(messages)
            except Exception as error:
                if not self.recover(error):
                    raise
            else:
                await self.record(reply)
                return reply

    async def hand_over(self, send: Callable[[list[Any]], Awaitable[Any]]) -> bool:
        return await self._in_turn(self._session.hand_over)(self._on_the_loop(send))

    def _in_turn(self, method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
        """A cancelled call goes on running on its thread, so the next one has to wait for it."""

        def alone(*args: P.args, **kwargs: P.kwargs) -> T:
            with self._busy:
                return method(*args, **kwargs)

        async def wait(*args: P.args, **kwargs: P.kwargs) -> T:
            import asyncio

            self._loop = asyncio.get_running_loop()
            return await asyncio.to_thread(alone, *args, **kwargs)

        return wait

    def _on_the_loop(self, callback: Callable[[Any], Any]) -> Callable[[Any], Any]:
        async def awaited(result: Awaitable[T]) -> T:
            return await result

        def call(argument: Any) -> Any:
            import asyncio

            if isinstance(result := callback(argument), Awaitable):
                return asyncio.run_coroutine_threadsafe(awaited(result), self._loop).result()
            return result

        return call


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, home: str | Path | None = None, **options: Any) -> None:
        """Takes what `Client` takes."""
        self._client = client = Client(home, **options)
        self.close = _threaded(client.close)
        self.status = _threaded(client.status)
        self.search = _threaded(client.search)
        self.remember = _threaded(client.remember)
        self.forget = _threaded(client.forget)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def session(self, id: str, **options: Any) -> AsyncSession:
        return AsyncSession(self._client, id, options)
