"""Sharing one event loop between long work and requests that must not wait."""

import time
from collections.abc import Iterable

import anyio

_SLICE_SECONDS = 0.005
# Answering a request takes the loop several turns; a bare checkpoint would grant it only one.
_REST_SECONDS = 0.001


class Pace:
    """Call `rest` between the steps of a long job. It costs nothing until a slice is used up."""

    def __init__(self) -> None:
        self._since = time.perf_counter()

    async def rest(self) -> None:
        if time.perf_counter() - self._since > _SLICE_SECONDS:
            await anyio.sleep(_REST_SECONDS)
            self._since = time.perf_counter()

    async def through(self, steps: Iterable[object]) -> None:
        for _ in steps:
            await self.rest()
