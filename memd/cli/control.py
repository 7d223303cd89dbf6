"""Running the daemon, and telling it what to leave alone."""

from typing import Any

from memd.cli.options import AsJson, MaybeSession, ProjectOption, scope
from memd.cli.terminal import say, say_json
from memd.places import Places
from memd.wire import Wire


def serve() -> None:
    """Run the daemon in the foreground."""
    from memd.daemon import server

    server.serve(Places.find())


def pause(session: MaybeSession = None, project: ProjectOption = None, as_json: AsJson = False) -> None:
    """Stop reading and serving a session, a project or everything. Agents compact by themselves."""
    _report_pauses(Wire().post("/v1/pause", **scope(session, project)), as_json)


def resume(session: MaybeSession = None, project: ProjectOption = None, as_json: AsJson = False) -> None:
    """Lift the pause on a session or a project, or every pause."""
    _report_pauses(Wire().post("/v1/resume", **scope(session, project)), as_json)


def describe_pauses(scopes: list[dict[str, str]]) -> str:
    names = [paused.get("session") or paused.get("project") or "everything" for paused in scopes]
    return f"Paused: {', '.join(names)}." if names else "Nothing is paused."


def _report_pauses(answer: dict[str, Any], as_json: bool) -> None:
    if as_json:
        say_json(answer)
    else:
        say(describe_pauses(answer["paused"]))
