"""Arguments that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from memd.core.errors import MemdError, Unavailable
from memd.wire import Wire

_COMPLETION_SECONDS = 1.0
_LOOKUP_SECONDS = 5.0


def _session_ids(incomplete: str) -> list[str]:
    try:
        sessions = Wire(timeout=_COMPLETION_SECONDS).get("/v1/status")["sessions"]
    except MemdError:
        return []
    return [session["id"] for session in sessions if session["id"].startswith(incomplete)]


def whole_id(typed: str | None) -> str | None:
    """A daemon that is away is left for the command itself to report."""
    with suppress(Unavailable):
        return typed and str(Wire(timeout=_LOOKUP_SECONDS).post("/v1/complete", session=typed)["id"])
    return typed


_SESSION: dict[str, Any] = {
    "help": "A session's id, or the start of it.",
    "autocompletion": _session_ids,
    "callback": whole_id,
}

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SessionId = Annotated[str, typer.Argument(**_SESSION)]
MaybeSession = Annotated[str | None, typer.Argument(**_SESSION)]
SessionOption = Annotated[str | None, typer.Option(**_SESSION)]
ProjectOption = Annotated[Path | None, typer.Option(help="A project's folder.", resolve_path=True)]


def scope(session: str | None, project: Path | None) -> dict[str, str]:
    if session is not None and project:
        raise MemdError("Give a session or a project, not both.")
    if session == "":
        raise MemdError("The session's id is empty.")
    return {"session": session} if session else {"project": str(project)} if project else {}
