"""`memd memory` and `memd project`: reading and editing a session's memory, and a project's."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from memd.cli.options import AsJson, SessionId
from memd.cli.terminal import progress, say, say_json
from memd.wire import Wire, session_route

_MODEL_SECONDS = 300


def memory(
    session: SessionId,
    edit: Annotated[bool, typer.Option("--edit", help="Open the file in $VISUAL or $EDITOR.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a session's MEMORY.md, or edit it."""
    wire, route = Wire(), session_route(session, "memory")
    answer = wire.get(route)
    if edit:
        path = answer["path"] or wire.post(route, text=answer["text"])["path"]
        open_editor(path)
        answer = wire.get(route)
    if as_json:
        say_json(answer)
    else:
        say(f"memd has read {answer['path']}." if edit else answer["text"].rstrip("\n"))


def open_editor(path: str) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    subprocess.run(f"{editor} {shlex.quote(path)}", shell=True, check=False)  # As git runs it.


def project(
    folder: Annotated[Path, typer.Argument(help="Any folder of the project.", resolve_path=True)] = Path(),
    remember: Annotated[str | None, typer.Option(help="Add a line to its memory.")] = None,
    note: Annotated[str | None, typer.Option(help="Leave a reminder for later.")] = None,
    done: Annotated[str | None, typer.Option(help="Retire the line that holds these words.")] = None,
    restore: Annotated[str | None, typer.Option(help="Bring back the retired line with these words.")] = None,
    dream: Annotated[bool, typer.Option("--dream", help="Tidy the agents' lines now.")] = False,
    edit: Annotated[bool, typer.Option("--edit", help="Open its memory in $VISUAL or $EDITOR.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or change a project's memory and notes."""
    wire, name = Wire(timeout=_MODEL_SECONDS), str(folder)
    for kind, text in {"memory": remember, "note": note, "done": done, "restore": restore}.items():
        if text is not None:
            wire.post("/v1/projects/memory", project=name, kind=kind, text=text, by="person")
    if dream:
        with progress("Tidying"):
            wire.post("/v1/projects/dream", project=name)
    if edit:
        from memd.store.projects import Project

        known = wire.post("/v1/projects", project=name)
        memory = Project(known["project"], Path(known["folder"])).memory
        memory.create()
        open_editor(str(memory.path))
    answer = wire.post("/v1/projects", project=name)
    if as_json:
        say_json(answer)
        return
    say(f"{answer['project']}, kept in {answer['folder']}")
    for part in "memory", "notes", "retired":
        say("\n".join([f"\n{part.title()}:", *(f"- {line}" for line in answer[part] or ["(nothing)"])]))
