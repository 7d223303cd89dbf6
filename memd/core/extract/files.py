"""The files that a session read and changed, through file tools or through the shell."""

import posixpath
import re
from enum import StrEnum
from itertools import takewhile

from msgspec import Struct, field

from memd.core.conversation.entries import Entry, Tool
from memd.core.extract.commands import Purpose, purpose_of
from memd.core.extract.scripts import written_by
from memd.core.extract.shell import Step, steps
from memd.core.text.paths import is_scratch, is_windows, is_within, resolved

PROSE = (".md", ".txt", ".rst")

_PAGERS = ("cat", "nl", "sed", "head", "tail", "get-content", "select-object")
_LINES = re.compile(r"\+?[\d,$p;]+")  # A count or a range of lines.
_WRITERS = ("tee", "set-content", "add-content", "out-file", "new-item")
_REMOVERS = ("rm", "remove-item")
_PATH_OPTIONS = ("-path", "-literalpath", "-filepath")


class Change(StrEnum):
    """What happened to a file, in the words that a summary uses."""

    NONE = ""
    ATTEMPTED = "edit attempted"
    EDITED = "edited"
    WRITTEN = "written"
    DELETED = "deleted"


class File(Struct, frozen=True, gc=False):
    """What a session did to one file."""

    changed: int = -1  # The index of the result of its last change.
    change: Change = Change.NONE


class Files(Struct):
    """Files by path, least recently used first."""

    changed: dict[str, File] = field(default_factory=dict)
    seen: dict[str, File] = field(default_factory=dict)
    edits: int = 0  # How many calls have changed a file of the work's.

    def add_call(self, call: Entry) -> None:
        changes = call.tool in (Tool.EDIT, Tool.WRITE)
        for path in call.paths:
            self._use(path, Change.ATTEMPTED if changes else Change.NONE)

    def add_result(self, call: Entry, result: Entry, at: int) -> None:
        changes = changes_by(call, result)
        for path, change in changes.items():
            if change is Change.DELETED:  # It may be a folder.
                for inner in [known for known in self.changed if is_within(known, path)]:
                    self._use(inner, change, at)
            self._use(path, change, at)
        self.edits += any(not is_scratch(path, resolved(call.folder)) for path in changes)

    def _use(self, path: str, change: Change, at: int = -1) -> None:
        if is_windows(path):  # Its names do not differ by case.
            path = next(
                (known for known in (*self.changed, *self.seen) if known.lower() == path.lower()), path
            )
        file = self.changed.pop(path, None) or self.seen.pop(path, None) or File()
        if at >= 0:
            file = File(
                at, file.change if (file.change, change) == (Change.WRITTEN, Change.EDITED) else change
            )
        elif not file.change:
            file = File(change=change)
        (self.changed if file.change else self.seen)[path] = file


def printed_by(command: str, folder: str) -> tuple[str, ...]:
    """The files that a command prints, if it does nothing else."""
    if not command[:20].lstrip().lower().startswith(_PAGERS):
        return ()
    paths: list[str] = []
    for step in steps(command, folder):
        names = [name for name in step.operands if not _LINES.fullmatch(name)]
        only_pages = step.program != "sed" or (step.words[1:2] == ("-n",) and names != step.operands)
        if step.program not in _PAGERS or step.outputs or not only_pages or _changes_by_step(step):
            return ()
        if not step.piped:
            paths += step.files(_path_argument(step) if step.program == "get-content" else names)
    return tuple(dict.fromkeys(paths))


def changes_by(call: Entry, result: Entry) -> dict[str, Change]:
    """The files that a finished call changed."""
    if call.tool in (Tool.EDIT, Tool.WRITE) and not result.failed:
        change = Change.WRITTEN if call.tool is Tool.WRITE else Change.EDITED
        return dict.fromkeys(call.paths, change) | dict.fromkeys(call.removes, Change.DELETED)
    if call.tool is not Tool.SHELL or (result.failed and result.exit_code is None):
        return {}
    done = steps(call.subject, call.workdir or call.folder)
    if result.failed:  # Files are written, and then something is run. That is the step that failed.
        prepared = tuple(takewhile(lambda step: purpose_of(step) in (Purpose.LOOK, Purpose.CHORE), done))
        done = prepared if prepared != done else ()
    changes: dict[str, Change] = {}
    for before, step in zip((None, *done), done, strict=False):
        source = before if before and step.piped else step
        if purpose_of(source) not in (Purpose.TEST, Purpose.LINT, Purpose.BUILD):  # Theirs is a log.
            changes |= dict.fromkeys(step.outputs, Change.WRITTEN) | _changes_by_step(step)
    return changes


def _changes_by_step(step: Step) -> dict[str, Change]:
    program, names, options = step.program, step.operands, [word for word in step.words if word[:1] == "-"]
    if program == "git" and step.words[1:2] in (("mv",), ("rm",)) and "--cached" not in options:
        program, names = names[0], names[1:]
    if program.startswith("python") or "python" in step.words[:3]:
        script = step.words[-1] if step.words[-2:-1] == ("-c",) else step.document
        return dict.fromkeys(step.files(written_by(script)), Change.WRITTEN)
    if program in _WRITERS:
        return dict.fromkeys(step.files(names if program == "tee" else _path_argument(step)), Change.WRITTEN)
    if program in _REMOVERS:
        return dict.fromkeys(step.files(names if program == "rm" else _path_argument(step)), Change.DELETED)
    if program in ("sed", "perl") and any(map(_edits_in_place, options)):
        scripts = max(options.count("-e"), 1)
        return dict.fromkeys(step.files([name for name in names if name != ".bak"][scripts:]), Change.EDITED)
    if program in ("cp", "mv") and len(names) > 1 and "-t" not in options:
        *sources, target = names
        into = len(sources) > 1 or target.endswith("/") or target in (".", "..")
        targets = [posixpath.join(target, posixpath.basename(name)) for name in sources] if into else [target]
        gone = dict.fromkeys(step.files(sources if program == "mv" else []), Change.DELETED)
        return gone | dict.fromkeys(step.files(targets), Change.WRITTEN)
    return {}


def _edits_in_place(option: str) -> bool:
    return option.startswith("--in-place") or option[1:].lstrip("0pnErl").startswith("i")


def _path_argument(step: Step) -> list[str]:
    """The file that a PowerShell command names: by an option, or else first."""
    pairs = list(zip(step.words, step.words[1:], strict=False))
    named = [word for before, word in pairs if before.lower() in _PATH_OPTIONS]
    switches = ("-raw", "-force", "-append", "-nonewline", "-recurse")
    bare = [
        word
        for before, word in pairs
        if word[:1] != "-" and (before[:1] != "-" or before.lower() in switches)
    ]
    return (named or bare)[:1]
