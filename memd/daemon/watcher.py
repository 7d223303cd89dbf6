"""Noticing that a transcript has grown.

File events bring the news within milliseconds. They can be lost, so a periodic sweep compares
every file with how it last looked. A transcript is not read merely because it exists.
"""

import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import anyio
from watchfiles import awatch

from memd.core.errors import MemdError
from memd.daemon.faults import describe
from memd.daemon.sessions import Sessions
from memd.daemon.work import Work
from memd.hosts import active_sessions, looks_like_source

log = logging.getLogger(__name__)

_POLL_MILLISECONDS = 1_000
_CLOCK_SLACK_SECONDS = 1.0  # File times come from a coarser clock than ours.

Look = tuple[int, int]  # A file's size and time of change.


class Watcher:
    def __init__(self, roots: Iterable[Path], sessions: Sessions, work: Work) -> None:
        self.roots = list(roots)
        self.polling = False
        self._sessions = sessions
        self._work = work
        self._started = time.time() - _CLOCK_SLACK_SECONDS
        self._looks = _scan(self.roots)
        self._registered = {Path(state.transcript) for state in sessions.all() if state.transcript}
        self._watched: set[tuple[Path, int]] = set()
        self._restart = anyio.Event()

    def register(self, transcript: Path) -> None:
        """Follow a file, wherever it is."""
        self._registered.add(transcript)
        self.check_folders()

    def check_folders(self) -> None:
        """Start over if a folder has come, gone or been replaced; its watch would be silent."""
        if self._folders() != self._watched:
            self._restart.set()

    async def sweep(self, folders: Iterable[Path] = ()) -> None:
        looks = await anyio.to_thread.run_sync(_scan, [*folders] or [*self.roots, *self._outside_roots()])
        for name, look in looks.items():
            before = self._looks.get(name)
            if look != before and (before or look[1] / 1e9 >= self._started):
                self._changed(Path(name))
        self._looks.update(looks)

    async def run(self) -> None:
        self._resume_sessions()
        while True:
            self._restart = anyio.Event()
            self._watched = self._folders()
            folders = {folder for folder, _ in self._watched}
            async with anyio.create_task_group() as watches:
                watches.start_soon(self._watch, folders & {*self.roots}, True)
                watches.start_soon(self._watch, folders - {*self.roots}, False)
                watches.start_soon(self.sweep)
                await self._restart.wait()
                watches.cancel_scope.cancel()

    async def _watch(self, folders: set[Path], recursive: bool) -> None:
        if not folders:
            return
        try:
            async for changes in awatch(
                *folders,
                watch_filter=None,
                recursive=recursive,
                step=25,
                debounce=75,
                force_polling=self.polling,
                poll_delay_ms=_POLL_MILLISECONDS,
                ignore_permission_denied=True,
            ):
                await self._dispatch({Path(name) for _, name in changes}, recursive)
        except (OSError, RuntimeError) as error:
            if not isinstance(error, FileNotFoundError):
                log.warning("File events are unavailable (%s); polling instead.", describe(error))
                self.polling = True
            self._watched = set()  # The next check starts over.

    async def _dispatch(self, paths: set[Path], under_roots: bool) -> None:
        for path in paths:
            if not path.is_dir():
                if under_roots or path in self._registered or looks_like_source(path) in self._registered:
                    self._changed(path)
            elif under_roots:
                await self.sweep([path])  # What is written straight into a new folder raises no event.

    def _changed(self, path: Path) -> None:
        source = path if path in self._registered else looks_like_source(path)
        if source is None:
            return
        try:
            for member in active_sessions(source, self._started):
                self._work.look_at(self._sessions.for_transcript(source, member).id)
        except MemdError:
            pass  # Not a transcript, not yet one, or not ours to read.
        except Exception as error:
            log.error("%s could not be followed: %s", source, describe(error))

    def _resume_sessions(self) -> None:
        """Catch up with what known sessions wrote while the daemon was away."""
        for state in self._sessions.all():
            for _, changed in _scan([Path(state.transcript)] if state.transcript else []).values():
                if changed / 1e9 >= state.last_used - _CLOCK_SLACK_SECONDS or state.behind:
                    self._work.look_at(state.id)

    def _outside_roots(self) -> list[Path]:
        return [path for path in self._registered if not any(map(path.is_relative_to, self.roots))]

    def _folders(self) -> set[tuple[Path, int]]:
        found = set()
        for folder in {*self.roots, *(path.parent for path in self._outside_roots())}:
            with suppress(OSError):
                found.add((folder, folder.stat().st_ino))
        return found


def _scan(places: Iterable[Path]) -> dict[str, Look]:
    """How each file at or under these places looks."""
    looks = {}
    for place in places:
        walk = (f"{folder}/{name}" for folder, _, names in os.walk(place) for name in names)
        for name in walk if place.is_dir() else [str(place)]:
            with suppress(OSError):
                status = os.stat(name)  # noqa: PTH116 (a Path for each of thousands of files is slow)
                looks[name] = status.st_size, status.st_mtime_ns
    return looks
