"""A project's memory and notes, the briefing, and what another agent needs to take over."""

from dataclasses import dataclass
from typing import Literal

import anyio
from msgspec import Struct
from starlette.requests import Request

from memd.daemon.projects.briefing import Briefings
from memd.daemon.projects.memory import LineChange, PathText, ProjectMemory, change_line
from memd.daemon.projects.takeover import Takeovers
from memd.daemon.projects.tidying import Tidier
from memd.daemon.server.http import body_of, route
from memd.store.projects import Project


class _Named(Struct, frozen=True):
    project: PathText
    session: str = ""


class _Change(LineChange, frozen=True, kw_only=True):
    project: PathText
    by: Literal["agent", "person"] = "agent"


@dataclass(frozen=True)
class ProjectRoutes:
    projects: ProjectMemory
    briefings: Briefings
    takeovers: Takeovers
    tidier: Tidier

    @route("POST", "/v1/briefing")
    async def briefing(self, request: Request) -> object:
        body = await body_of(request, _Named)
        return {"text": await self.briefings.at_start(body.project, body.session)}

    @route("GET", "/v1/sessions/{id}/handover")
    async def hand_over(self, request: Request) -> object:
        return await self.takeovers.of(request.path_params["id"])

    @route("POST", "/v1/projects")
    async def describe(self, request: Request) -> object:
        return _report(self.projects.in_folder((await body_of(request, _Named)).project))

    @route("POST", "/v1/projects/memory")
    async def change(self, request: Request) -> object:
        body = await body_of(request, _Change)
        project = self.projects.in_folder(body.project)
        return {"text": change_line(project, body, by_agent=body.by == "agent"), **_report(project)}

    @route("POST", "/v1/projects/dream")
    async def tidy(self, request: Request) -> object:
        project = self.projects.in_folder((await body_of(request, _Named)).project)
        await self.tidier.tidy(project)
        return await anyio.to_thread.run_sync(_report, project)


def _report(project: Project) -> dict[str, object]:
    files = {"memory": project.memory, "notes": project.notes, "retired": project.retired}
    lines = {name: [line.shown for line in file.lines()] for name, file in files.items()}
    return {"project": project.root, "folder": str(project.folder), **lines}
