"""Running chores at intervals.

The scheduler only says that a chore is due. The work is done in a task of ours, which shutdown
can cancel at a safe point.
"""

from collections.abc import Callable, Iterable
from inspect import isawaitable

import anyio
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from memd.daemon.faults import survive


class _Chore:
    def __init__(self, job: Callable[[], object], seconds: float) -> None:
        self._job = job
        self._seconds = seconds
        self._due = anyio.Event()

    async def call(self) -> None:
        self._due.set()

    async def run(self) -> None:
        while True:
            # The scheduler goes by the wall clock, and would fall silent if that were set back.
            with anyio.move_on_after(2 * self._seconds):
                await self._due.wait()
            self._due = anyio.Event()
            try:
                if isawaitable(result := self._job()):
                    await result
            except Exception as error:
                survive(error, self._job.__qualname__)


async def run_chores(chores: Iterable[tuple[float, Callable[[], object]]]) -> None:
    scheduler = AsyncIOScheduler(timezone="UTC", job_defaults={"misfire_grace_time": None, "coalesce": True})
    async with anyio.create_task_group() as tasks:
        for seconds, job in chores:
            chore = _Chore(job, seconds)
            scheduler.add_job(chore.call, "interval", seconds=seconds)
            tasks.start_soon(chore.run)
        scheduler.start()
        try:
            await anyio.sleep_forever()
        finally:
            scheduler.shutdown(wait=False)
