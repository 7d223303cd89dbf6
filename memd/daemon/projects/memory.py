"""Finding a project's memory, and changing its lines."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from memd.core.errors import Declined, MemdError, NotFound
from memd.core.memory.project_lines import ProjectLine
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

    def in_folder(self, folder: str) -> Project:
        if not folder.startswith("/"):
            raise MemdError("Give the project's full path; the daemon does not share your folder.")
        root = repository_of(folder)
        self.access.require(Need.READ, Place(folder, root))
        return self.store.at(root)

    def of_session(self, state: SessionState) -> Project:
        """The project that a session's agent may write to."""
        self.access.require(Need.FOLLOW, state)
        if not state.repository:
            raise Declined("This session names no project, so there is nowhere to remember that.")
        return self.store.at(state.repository)


def change_line(project: Project, change: LineChange, *, by_agent: bool) -> str:
    """Returns what was done, in a word."""
    line = ProjectLine.saved(mask(change.text), project.files_in(change.text))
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
