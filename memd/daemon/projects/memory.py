"""Finding a project's memory, and changing its lines."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from memd.core.errors import Declined, MemdError, NotFound
from memd.core.memory.project_lines import ProjectLine, session_tag
from memd.core.text.secrets import mask
from memd.daemon.sessions.access import Access, Need, Place
from memd.store.projects import LineFile, Project, Projects, repository_of
from memd.store.sessions import SessionState

PROJECT_REF = "project"  # The reference that expands to a project's memory and notes.
PathText = Annotated[str, Meta(max_length=4_096, pattern=r"^[^\x00]*$")]


class LineChange(Struct, frozen=True):
    """A line to add, to retire or to bring back."""

    text: Annotated[str, Meta(pattern=r"\w", max_length=1_000)]
    kind: Literal["memory", "note", "done", "restore"] = "memory"


@dataclass(frozen=True)
class ProjectMemory:
    """The projects that memd may look into."""

    store: Projects
    access: Access

    def all(self) -> list[Project]:
        return [project for project in self.store.all() if self.access.allows(Need.READ, Place(project.root))]

    def in_folder(self, folder: str, repository: str = "") -> Project:
        """A caller that knows the folder's `repository` spares it a look."""
        if not folder.startswith("/"):
            raise MemdError("Give the project's full path; the daemon does not share your folder.")
        root = repository or repository_of(folder)
        self.access.require(Need.READ, Place(folder, root))
        project = self.store.at(root)
        with suppress(MemdError, OSError):  # Whoever reads the file at fault says so.
            project.bring_back()
        return project

    def of_session(self, state: SessionState) -> Project:
        """The project that a session's agent may write to."""
        self.access.require(Need.FOLLOW, state)
        if not state.repository:
            raise Declined("This session names no project, so there is nowhere to remember that.")
        return self.store.at(state.repository)

    def saved_by(self, sessions: Collection[str], *, delete: bool) -> list[str]:
        """The lines that these sessions' agents have saved in any project, retired ones too.

        What memd itself took from their hand-overs is deleted in any case.
        """
        tags, found = set(map(session_tag, sessions)), []
        for project in self.store.all():
            project.unlearn(tags)
            for file, lines in list(project.lines_from(tags)):
                found += [line.text for line in lines]
                if delete:
                    file.remove(set(lines))
        return found


def change_line(
    project: Project, change: LineChange, *, by_agent: bool, session: SessionState | None = None
) -> str:
    """Returns what was done, in a word."""
    tags = map(session_tag, filter(None, (session.id, session.parent))) if session else ()
    line = ProjectLine.saved(mask(change.text), project.files_in(change.text), tags)
    if change.kind == "restore":
        project.restore([_only(line, project.retired)[1]])
        return "Restored."
    if change.kind == "done":
        file, held = _only(line, project.notes, project.memory)
        if by_agent and not held.untouched:
            raise Declined(f"A person wrote that line, so it is theirs to delete, in {file.path}.")
        project.retire(file, [held])
        return "Retired."
    file = project.notes if change.kind == "note" else project.memory
    project.add(file, line if by_agent else ProjectLine(line.text))
    return "Saved."


def _only(wanted: ProjectLine, *files: LineFile) -> tuple[LineFile, ProjectLine]:
    lines = [(file, line) for file in files for line in dict.fromkeys(file.lines())]
    found = [(file, line) for file, line in lines if wanted.text in line.shown]
    found = [(file, line) for file, line in found if line.text == wanted.text] or found
    if len(found) != 1:
        raise NotFound(f"{len(found) or 'No'} lines hold that text; give words that only one has.")
    return found[0]
