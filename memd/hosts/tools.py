"""What a tool call does, whichever host made it.

Hosts and people who write their own agents reuse the same few names for tools and arguments, so
one table serves them all.
"""

import re
import shlex
from typing import NamedTuple

from memd.core.conversation.entries import EMPTIED, Todo, Tool
from memd.core.extract.files import printed_by
from memd.core.extract.shell import steps
from memd.core.text.paths import resolved
from memd.hosts.decoding import mappings, string
from memd.hosts.source import Json

# In lower case, without separators.
_NAMES = {
    Tool.READ: "read readfile view viewfile viewimage openfile notebookread",
    Tool.EDIT: "edit editfile multiedit notebookedit patch applypatch strreplace strreplaceeditor "
    "strreplacebasededittool texteditor replace replaceinfile",
    Tool.WRITE: "write writefile writetofile createfile",
    Tool.SHELL: "bash sh shell powershell terminal exec execcommand shellcommand localshell run runcommand "
    "runshell runshellcommand runterminalcmd executecommand executebash bashcodeexecution",
    Tool.SEARCH: "grep glob find ls list listdir listdirectory listfiles search searchfiles grepfiles "
    "filesearch codesearch codebasesearch",
    Tool.WEB: "webfetch websearch fetch fetchurl",
    Tool.TODO: "todo todowrite todoread updateplan taskcreate taskupdate tasklist taskget",
    Tool.PLAN: "enterplanmode exitplanmode planenter planexit",
    Tool.ASK: "askuserquestion askuser question requestuserinput",
    Tool.AGENT: "agent task subagent spawnagent workflow",
    Tool.SKILL: "skill slashcommand",
    Tool.CONTROL: "toolsearch advisor monitor wait waitagent listagents sendmessage sendinput followuptask "
    "closeagent interruptagent resumeagent taskoutput taskstop bashoutput killshell killbash writestdin "
    "teamcreate teamdelete",
}
_TOOLS = {name: tool for tool, names in _NAMES.items() for name in names.split()}
_EDITOR_COMMANDS = {"view": Tool.READ, "create": Tool.WRITE}
_PATH_ARGUMENTS = ("file_path", "filePath", "path", "notebook_path", "target_file", "filename", "file")
_SUBJECT_ARGUMENTS = {
    Tool.SEARCH: ("pattern", "query", "path"),
    Tool.WEB: ("url", "query"),
    Tool.AGENT: ("description", "task_name", "name", "task", "message", "prompt"),
    Tool.SKILL: ("skill", "name", "command"),
    Tool.TODO: ("subject",),
}
_OWN_SUBJECTS = {
    "Monitor": ("description", "command"),
    **dict.fromkeys(["TaskStop", "KillShell"], ("task_id", "shell_id")),
    **dict.fromkeys(["followup_task", "send_input", "close_agent", "interrupt_agent"], ("target", "id")),
}
_STATUSES = {"cancelled": "deleted", "done": "completed", "in-progress": "in_progress"}

_PRELUDE_CHARS = 300  # Room for a `cd` before a patch.
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_REMOVED = re.compile(r"^\*\*\* (?:Delete File: (.+)|Update File: (.+)\n\*\*\* Move to)", re.MULTILINE)
_WORDS = re.compile(r"[A-Z]?[a-z]+")
_FILE_VERBS = {"edit": Tool.EDIT, "patch": Tool.EDIT, "replace": Tool.EDIT, "write": Tool.WRITE}
_HANDLES = {"write_stdin": "session_id", "wait": "cell_id", "TaskOutput": "task_id", "BashOutput": "bash_id"}


class Action(NamedTuple):
    """What a tool call does, in host-neutral terms."""

    tool: Tool
    subject: str = ""
    paths: tuple[str, ...] = ()
    todos: tuple[Todo, ...] = ()
    workdir: str = ""
    polls: str = ""
    removes: tuple[str, ...] = ()


def describe(name: str, arguments: Json, folder: str = "") -> Action:
    """Relative paths are resolved against `folder`, so that one file has one name."""
    tool = _TOOLS.get(name.lower().replace("_", "").replace("-", ""), Tool.OTHER)
    if tool is Tool.OTHER and _first(arguments, *_PATH_ARGUMENTS) and not name.startswith("mcp__"):
        # An extension's tool for files, such as `quick_edit`. A server's may well be for remote ones.
        tool = next(filter(None, (_FILE_VERBS.get(word.lower()) for word in _WORDS.findall(name))), tool)
    if isinstance(handle := arguments.get(_HANDLES.get(name, "")), str | int):
        return Action(tool, polls=str(handle))
    if tool is Tool.SHELL:
        command = _command(arguments.get("command") or arguments.get("cmd") or arguments.get("input"))
        return shell(command, folder, _first(arguments, "workdir", "cwd"))
    if tool in (Tool.READ, Tool.EDIT, Tool.WRITE):
        tool = _EDITOR_COMMANDS.get(string(arguments.get("command")), tool)
        if path := _first(arguments, *_PATH_ARGUMENTS):
            return Action(tool, paths=_resolved([path], folder))
        return patch(_first(arguments, "input", "patch", "patchText"), folder)._replace(tool=tool)
    if tool is Tool.ASK:
        return Action(tool, " ".join(questions(arguments).values()))
    subject = _first(arguments, *_SUBJECT_ARGUMENTS.get(tool, ()))
    subject = subject or _first(arguments, *_OWN_SUBJECTS.get(name, ()))
    return Action(tool, subject, todos=_todos(arguments) if tool is Tool.TODO else ())


def shell(command: str, folder: str, workdir: str = "") -> Action:
    """Agents without file tools read and edit through the shell."""
    workdir = workdir and resolved(workdir, folder)
    if "apply_patch" in command[:_PRELUDE_CHARS]:
        for step in steps(command, workdir or folder)[:1]:
            if step.program == "apply_patch":
                return patch(command, step.folder)
    paths = printed_by(command, workdir or folder)
    return Action(Tool.READ if paths else Tool.SHELL, command, paths, workdir=workdir)


def patch(text: str, folder: str) -> Action:
    paths = [path.strip() for path in _PATCHED.findall(text)]
    removes = [(deleted or moved).strip() for deleted, moved in _REMOVED.findall(text)]
    gone = [path for path in removes if paths.count(path) == 1]  # The others are deleted and added anew.
    return Action(Tool.EDIT, paths=_resolved(paths, folder), removes=_resolved(gone, folder))


def questions(arguments: Json) -> dict[str, str]:
    """Each question that a call asks, by its id or else its position."""
    asked = enumerate(mappings(arguments.get("questions")) or [arguments])
    return {string(one.get("id")) or str(at): string(one.get("question")) for at, one in asked}


def _first(arguments: Json, *names: str) -> str:
    return next((value for name in names if (value := string(arguments.get(name)))), "")


def _command(command: object) -> str:
    if not isinstance(command, list):
        return string(command)
    words = [string(word) for word in command]
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _resolved(paths: list[str], folder: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(resolved(path, folder) for path in paths))


def _todos(arguments: Json) -> tuple[Todo, ...]:
    if isinstance(task := arguments.get("taskId"), str | int):
        return (Todo(_first(arguments, "subject"), _status(arguments), str(task)),)
    if [] in (arguments.get("todos"), arguments.get("plan")):
        return EMPTIED
    items = mappings(arguments.get("todos") or arguments.get("plan"))
    return tuple(Todo(_first(item, "content", "step", "title"), _status(item) or "pending") for item in items)


def _status(item: Json) -> str:
    status = _first(item, "status")
    return _STATUSES.get(status, status)
