"""A project's memory and notes."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from memd.core.errors import Declined, MemdError, NotFound
from memd.core.project_lines import Line
from memd.core.secrets import mask
from memd.daemon.api import Call, PathText, Route
from memd.store.projects import LineFile, Project, repository_of

Text = Annotated[str, Meta(pattern=r"\w", max_length=1_000)]


class Remembered(Struct, frozen=True):
    text: Text
    kind: Literal["memory", "note", "done", "restore"] = "memory"


class _Named(Struct, frozen=True):
    project: PathText
    session: str = ""


class _Changed(Remembered, frozen=True, kw_only=True):
    project: PathText
    by: Literal["agent", "person"] = "agent"


async def describe(call: Call) -> object:
    return _report(project_at(call, (await call.body(_Named)).project))


async def change(call: Call) -> object:
    body = await call.body(_Changed)
    project = project_at(call, body.project)
    return {"text": remember(project, body, by_agent=body.by == "agent")} | _report(project)


async def dream(call: Call) -> object:
    project = project_at(call, (await call.body(_Named)).project)
    await call.engine.dreamer.dream(project)
    return _report(project)


async def briefing(call: Call) -> object:
    body = await call.body(_Named)
    return {"text": offer_at_start(call, body.project, body.session)}


def offer_at_start(call: Call, folder: str, session: str) -> str:
    engine, project = call.engine, project_at(call, folder)
    silent = engine.config.compact.observe_only or engine.sessions.pauses.hold(session, "", folder)
    return "" if silent else engine.offers.briefing(project, session)


def project_at(call: Call, folder: str) -> Project:
    if not folder.startswith("/"):
        raise MemdError("Give the project's full path; the daemon does not share your folder.")
    root = repository_of(folder)
    call.engine.sessions.admit(folder, root)
    return call.engine.projects.at(root)


def project_of(call: Call) -> Project:
    state = call.engine.sessions.find(call.session_id)
    call.engine.sessions.require_running(state)
    if not state.repository:
        raise Declined("This session names no project, so there is nowhere to remember that.")
    return call.engine.projects.at(state.repository)


def remember(project: Project, body: Remembered, *, by_agent: bool) -> str:
    line = Line.saved(mask(body.text), project.files_in(body.text))
    if body.kind == "restore":
        project.restore([_only(line, project.retired)[1]])
        return "Restored."
    if body.kind == "done":
        file, held = _only(line, project.notes, project.memory)
        if by_agent and not held.untouched:
            raise Declined(f"A person wrote that line, so it is theirs to delete, in {file.path}.")
        project.retire(file, [held])
        return "Retired."
    project.add(
        project.notes if body.kind == "note" else project.memory, line if by_agent else Line(line.text)
    )
    return "Saved."


def _only(wanted: Line, *files: LineFile) -> tuple[LineFile, Line]:
    found = [
        (file, line) for file in files for line in dict.fromkeys(file.lines()) if wanted.text in line.shown
    ]
    found = [(file, line) for file, line in found if line.text == wanted.text] or found
    if len(found) != 1:
        raise NotFound(f"{len(found) or 'No'} lines hold that text; give words that only one has.")
    return found[0]


def _report(project: Project) -> dict[str, object]:
    files = {"memory": project.memory, "notes": project.notes, "retired": project.retired}
    lines = {name: [line.shown for line in file.lines()] for name, file in files.items()}
    return {"project": project.root, "folder": str(project.folder), **lines}


ROUTES: list[Route] = [
    ("POST", "/v1/briefing", briefing),
    ("POST", "/v1/projects", describe),
    ("POST", "/v1/projects/memory", change),
    ("POST", "/v1/projects/dream", dream),
]
