"""`memd memory`: read or edit a session's MEMORY.md."""

import os
import shlex
import subprocess
from typing import Annotated

import typer

from memd.cli.options import AsJson, SessionId
from memd.cli.terminal import say, say_json
from memd.wire import Wire, session_route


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
