"""Each project's memory and notes, as Markdown files that its people edit too."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from os.path import exists, realpath
from pathlib import Path

from memd.core.errors import Conflict, Declined, MemdError, TooLarge
from memd.core.memory.project_lines import ProjectLine, paths_in
from memd.core.text.secrets import mask
from memd.folders import answers
from memd.store.files import identity, private, signature, write_whole

MAX_BYTES = 256 * 1024
_ROOT_FILE = ".project"
_IDENTITY_FILE = ".identity"
_GIT_SECONDS = 10
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")


def repository_of(folder: str) -> str:
    """The folder that stands for a project: the main checkout of the repository that holds it, or itself."""
    if not folder:
        return ""
    if not answers(folder):
        raise Declined(f"memd is waiting for permission to read {folder}; look for a prompt of the system's.")
    start = Path(realpath(folder))
    for above in start, *start.parents:
        if above != start and above in (Path.home(), *Path.home().parents):
            break  # A home folder that is kept in git does not make one project of everything in it.
        with suppress(OSError, ValueError):
            if (git := above / ".git").is_dir():
                return str(above)
            if git.is_file():
                own = above / git.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
                if not (own / "commondir").is_file():  # A submodule is a project of its own.
                    return str(above)
                common = (own / (own / "commondir").read_text(encoding="utf-8").strip()).resolve()
                return str(common.parent if common.name == ".git" else common)
    return str(start)


def instructions_in(folder: str) -> str:
    """The text of the files that clients give an agent in this folder, from there up to its checkout."""
    if not answers(folder):
        return ""
    folders = [Path(folder), *Path(folder).parents]
    top = next((at for at, above in enumerate(folders) if exists(above / ".git")), 0)  # noqa: PTH110
    texts = []
    for path in (above / name for above in folders[: top + 1] for name in _INSTRUCTIONS):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_BYTES:
                texts.append(path.read_text(encoding="utf-8-sig", errors="replace"))
    return "\n".join(dict.fromkeys(texts))


class LineFile:
    """Lines that memd does not change stay as they were saved, to the byte."""

    def __init__(self, path: Path, title: str) -> None:
        self.path = path
        self._title = title

    def lines(self) -> list[ProjectLine]:
        return [line for written in mask(self._read()).splitlines() if (line := ProjectLine.parse(written))]

    def create(self) -> None:
        if not self.path.exists():
            write_whole(self.path, f"# {self._title}\n\n".encode())

    def add(self, lines: Iterable[ProjectLine]) -> None:
        self.create()
        held, added = self._read(), "".join(f"{line.written}\n" for line in lines)
        if len((held + added).encode()) > MAX_BYTES:
            raise TooLarge(f"{self.path} is full; delete some of its lines.")
        with open(self.path, "ab", opener=private) as file:
            file.write((added if held.endswith("\n") else f"\n{added}").encode())

    def remove(self, lines: Collection[ProjectLine]) -> None:
        before = signature(self.path)
        kept = [
            written for written in self._read().splitlines(True) if ProjectLine.parse(written) not in lines
        ]
        if signature(self.path) != before:
            raise Conflict(f"{self.path} is being edited; try again.")
        write_whole(self.path, "".join(kept).encode())

    def _read(self) -> str:
        if not self.path.is_file():
            return ""
        if self.path.stat().st_size > MAX_BYTES:
            raise TooLarge(f"{self.path} may be {MAX_BYTES // 1024} KB at most.")
        try:
            return self.path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise MemdError(f"{self.path} is not UTF-8 text; save it as UTF-8.") from None


class Project:
    """One project's files of lines."""

    def __init__(self, root: str, folder: Path) -> None:
        self.root = root
        self.folder = folder
        self.memory = LineFile(folder / "MEMORY.md", "Project memory")
        self.notes = LineFile(folder / "NOTES.md", "Notes for later")
        self.retired = LineFile(folder / "RETIRED.md", "Retired lines")
        # A model's facts as memd wrote them. One that memory now lacks was overruled, and must not return.
        self.learned = LineFile(folder / ".learned.md", "Facts from hand-overs")

    def readable_lines(self) -> Iterator[ProjectLine]:
        """Of memory and notes. A file that cannot be read must not fail a search of everything else."""
        for file in self.memory, self.notes:
            with suppress(MemdError, OSError):
                yield from file.lines()

    def add(self, file: LineFile, line: ProjectLine) -> None:
        self._create()
        if line.text not in {held.text for held in file.lines()}:
            file.add([line])

    def learn(self, facts: Collection[ProjectLine], replaced: Collection[ProjectLine]) -> None:
        """In this order, a kill between the steps makes no fact look overruled."""
        self._create()
        if replaced:
            self.learned.remove(replaced)
            self.memory.remove(replaced)
        self.memory.add(facts)
        self.learned.add(facts)

    def unlearn(self, sessions: Collection[str]) -> None:
        """Delete a model's facts that bear one of these session tags."""
        for file in self.learned, self.memory, self.retired:
            with suppress(MemdError, OSError):
                facts = {line for line in file.lines() if line.source and line.untouched}
                if theirs := {line for line in facts if any(tag in sessions for tag in line.sessions)}:
                    file.remove(theirs)

    def _create(self) -> None:
        write_whole(self.folder / _ROOT_FILE, self.root.encode())
        self.note_identity()

    def retire(self, file: LineFile, lines: Collection[ProjectLine], *, waiting: bool = False) -> None:
        if lines:
            self.retired.add(replace(line, waiting=waiting) for line in lines)
            file.remove(lines)

    def restore(self, lines: Collection[ProjectLine]) -> None:
        """A restored line loses its checksum, so it is never retired again."""
        self.memory.add(ProjectLine(line.text, line.by_agent, source=line.source) for line in lines)
        self.retired.remove(lines)

    def bring_back(self) -> None:
        """Return the waiting lines whose files exist again, as they do after a change of branch."""
        if back := [line for line in self.retired.lines() if line.waiting and any(map(self.has, line.files))]:
            held = {line.text for line in self.memory.lines()}
            self.memory.add(replace(line, waiting=False) for line in back if line.text not in held)
            self.retired.remove(set(back))

    def lines_from(self, sessions: Collection[str]) -> Iterator[tuple[LineFile, list[ProjectLine]]]:
        """Each file's lines that bear one of these session tags."""
        for file in self.memory, self.notes, self.retired:
            with suppress(MemdError, OSError):
                if lines := [line for line in file.lines() if any(tag in sessions for tag in line.sessions)]:
                    yield file, lines

    def files_in(self, text: str) -> list[str]:
        return [path for path in paths_in(text) if self.has(path)]

    def has(self, path: str) -> bool:
        return answers(self.root) and exists(Path(self.root, path))  # noqa: PTH110 (never raises)

    def on_branches(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that some local branch has. None, where git cannot say."""
        if paths and self.has(".git"):
            with suppress(OSError, subprocess.SubprocessError):
                tips = set(self._git("for-each-ref", "--format=%(objectname)", "refs/heads"))
                inside = [path for path in paths if ".." not in Path(path).parts]
                asked = "".join(f"{tip}:./{path} {path}\n" for tip in tips for path in inside)
                return set(self._git("cat-file", "--batch-check=%(rest)", given=asked)) & set(paths)
        return set()

    @property
    def noted_identity(self) -> str:
        """The `identity` that its root had when it was last seen."""
        path = self.folder / _IDENTITY_FILE
        return path.read_text(encoding="utf-8") if path.is_file() else ""

    def note_identity(self) -> None:
        if (now := identity(Path(self.root))) and now != self.noted_identity:
            with suppress(OSError):  # Its memory can still be read.
                write_whole(self.folder / _IDENTITY_FILE, now.encode())

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _git(self, *arguments: str, given: str = "") -> list[str]:
        return subprocess.run(
            ["git", "-C", self.root, *arguments],
            input=given,
            capture_output=True,
            text=True,
            check=True,
            timeout=_GIT_SECONDS,
            env=os.environ | {"GIT_NO_LAZY_FETCH": "1"},
        ).stdout.splitlines()


class Projects:
    """The folder that holds every project's files. `on_move` is told a renamed project's old root and new."""

    def __init__(self, folder: Path, on_move: Callable[[str, str], None]) -> None:
        self._folder = folder
        self._on_move = on_move
        for project in self.all():
            project.note_identity()

    def at(self, root: str) -> Project:
        """The project whose `repository_of` is `root`, even if that had another name before."""
        project = self._named(root)
        if project.folder.exists():
            project.note_identity()
        elif root and (former := self._former(root)):
            # In this order, a kill between the steps leaves a project that `all` still finds.
            write_whole(former.folder / _ROOT_FILE, root.encode())
            former.folder.rename(project.folder)
            self._on_move(former.root, root)
        return project

    def all(self) -> list[Project]:
        files = self._folder.glob(f"*/{_ROOT_FILE}")
        return [Project(path.read_text(encoding="utf-8"), path.parent) for path in files]

    def _named(self, root: str) -> Project:
        name = re.sub(r"[^\w-]", "_", Path(root).name)[:40]
        return Project(root, self._folder / f"{name}-{blake2b(root.encode(), digest_size=6).hexdigest()}")

    def _former(self, root: str) -> Project | None:
        """Where another folder has taken the old name, such as a fresh clone, the memory stays with that."""
        wanted = identity(Path(root))
        same = (project for project in self.all() if wanted and project.noted_identity == wanted)
        return next(
            (project for project in same if not project.has(".") or repository_of(project.root) == root), None
        )
