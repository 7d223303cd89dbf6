"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from memd.core.errors import MemdError
from memd.wire import Wire

_COMPLETION_SECONDS = 1.0


def _session_ids(incomplete: str) -> list[str]:
    try:
        sessions = Wire(timeout=_COMPLETION_SECONDS).get("/v1/status")["sessions"]
    except MemdError:
        return []
    return [session["id"] for session in sessions if session["id"].startswith(incomplete)]


_SESSION_HELP = "A session's id, or the start of it."

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SessionId = Annotated[str, typer.Argument(help=_SESSION_HELP, autocompletion=_session_ids)]
MaybeSession = Annotated[str | None, typer.Argument(help=_SESSION_HELP, autocompletion=_session_ids)]
SessionOption = Annotated[str | None, typer.Option(help=_SESSION_HELP, autocompletion=_session_ids)]
ProjectOption = Annotated[Path | None, typer.Option(help="A project's folder.", resolve_path=True)]


def scope(session: str | None, project: Path | None) -> dict[str, str]:
    if session is not None and project:
        raise MemdError("Give a session or a project, not both.")
    if session == "":
        raise MemdError("The session's id is empty.")
    return {"session": session} if session else {"project": str(project)} if project else {}
