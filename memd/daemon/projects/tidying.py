"""Tidying project memory while nobody is working. Only lines that are as an agent saved them are touched."""

import logging
import time
from hashlib import blake2b

import anyio

from memd.core.errors import MemdError
from memd.core.memory.project_lines import ProjectLine, duplicates
from memd.daemon.background import Pace
from memd.daemon.sessions.access import Access, Need, Place
from memd.daemon.sessions.registry import Sessions
from memd.daemon.summariser.spend import MeteredModel
from memd.models.tidying import read_merges, tidy_request
from memd.store.files import write_whole
from memd.store.projects import Project, Projects

log = logging.getLogger(__name__)

QUIET_SECONDS = 30 * 60
_MOST_LINES = 200


class Tidier:
    """Retires duplicate and stale lines, and has a model merge those that overlap."""

    def __init__(self, sessions: Sessions, access: Access, projects: Projects, model: MeteredModel) -> None:
        self._sessions = sessions
        self._access = access
        self._projects = projects
        self._model = model

    async def tidy_where_quiet(self) -> None:
        busy = {
            s.repository for s in self._sessions.all() if abs(time.time() - s.last_written) < QUIET_SECONDS
        }
        for project in self._projects.all():
            if project.root not in busy and self._access.allows(Need.FOLLOW, Place(project.root)):
                try:
                    await self.tidy(project)
                except MemdError as error:
                    log.info("A project's memory was not tidied: %s", error)

    async def tidy(self, project: Project) -> None:
        pace = Pace()
        project.bring_back()
        repeated, stale = await anyio.to_thread.run_sync(_to_retire, project)
        project.retire(project.memory, repeated)
        await pace.rest()
        project.retire(project.memory, stale, waiting=True)
        await pace.rest()
        if self._model.provider.serves(project.root):
            await self._merge(project)

    async def _merge(self, project: Project) -> None:
        """The same lines are never paid for twice."""
        lines, asked = _candidates(project), project.folder / ".asked"
        if len(lines) < 2 or (asked.exists() and asked.read_bytes() == _fingerprint(lines)):
            return
        texts = [line.text for line in lines]
        reply = await self._model.ask(tidy_request(texts))
        if lines != _candidates(project):
            return
        write_whole(asked, _fingerprint(lines))
        for merge in read_merges(reply, texts):
            replaced = [lines[number - 1] for number in merge.lines]
            sessions = dict.fromkeys(tag for line in replaced for tag in line.sessions)
            merged = ProjectLine.saved(merge.text, project.files_in(merge.text), sessions)
            project.add(project.memory, merged)
            project.retire(project.memory, [line for line in replaced if line.text != merged.text])
        write_whole(asked, _fingerprint(_candidates(project)))


def _to_retire(project: Project) -> tuple[set[ProjectLine], set[ProjectLine]]:
    """The lines that others repeat; and those whose files are neither in the folder nor on a branch."""
    lines = project.memory.lines()
    repeated = set(duplicates(lines))
    if not project.has("."):  # A missing project proves nothing: its disk may only be unmounted.
        return repeated, set()
    about_files = {line for line in lines if line.untouched and line.files} - repeated
    gone = [line for line in about_files if not any(map(project.has, line.files))]
    elsewhere = project.on_branches({path for line in gone for path in line.files})
    return repeated, {line for line in gone if elsewhere.isdisjoint(line.files)}


def _candidates(project: Project) -> list[ProjectLine]:
    return [line for line in project.memory.lines() if line.untouched and not line.source][-_MOST_LINES:]


def _fingerprint(lines: list[ProjectLine]) -> bytes:
    return blake2b("\n".join(line.text for line in lines).encode()).digest()
