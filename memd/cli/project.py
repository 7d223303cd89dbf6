"""`memd project`: what carries over from one session of a project to the next."""

from pathlib import Path
from typing import Annotated

import typer

from memd.cli.memory import open_editor
from memd.cli.options import AsJson
from memd.cli.terminal import progress, say, say_json
from memd.wire import Wire

_MODEL_SECONDS = 300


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
