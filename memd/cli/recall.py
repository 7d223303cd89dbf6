"""Getting back what was collapsed, and deleting it for good."""

import shlex
import sys
from typing import Annotated

import typer

from memd.cli.options import (
    AsJson,
    MaybeSession,
    ProjectOption,
    SessionOption,
    after_session,
    scope,
    session_and,
)
from memd.cli.terminal import progress, say, say_json
from memd.core.errors import MemdError
from memd.core.text.query import NO_EXACT_MATCH, partial
from memd.wire import Wire, session_route

_FORGET_SECONDS = 3_600


def expand(
    words: Annotated[list[str], after_session("REF", "A span (s3), a range (s3-s9) or an entry (e41).")],
    page: Annotated[int, typer.Option(min=1, help="Long text comes in pages of about 15K tokens.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Print the original entries behind a reference."""
    if len(words) == 1 and ":" in words[0]:  # As a briefing or a hand-over spells it.
        words = words[0].strip("[]").rsplit(":", 1)
    session, ref = session_and(words, "a reference")
    answer = Wire().post(session_route(session, "expand"), ref=ref, page=page)
    if as_json:
        say_json(answer)
        return
    say(answer["text"].removesuffix("\n"))
    if page < answer["pages"]:
        print(f"Page {page} of {answer['pages']}; --page {page + 1} goes on.", file=sys.stderr)


def search(
    query: Annotated[list[str], typer.Argument(help="Words, an identifier, a path or error text.")],
    session: SessionOption = None,
    project: ProjectOption = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="How many hits.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Search a session, a project, or everything that memd holds."""
    with progress("Searching"):
        answer = Wire().post("/v1/search", query=" ".join(query), limit=limit, **scope(session, project))
    if as_json:
        say_json(answer)
        return
    if answer["hits"] and not any(hit["exact"] for hit in answer["hits"]):
        say(NO_EXACT_MATCH)
    for hit in answer["hits"]:
        page = f" --page {hit['page']}" if hit["page"] > 1 else ""
        where = f"{hit['short_id']} {hit['ref']}{page}  " if hit["session"] else ""
        label = hit["label"] if hit["exact"] else f"{hit['label']}; {partial(hit['missing'])}"
        say(f"{where}({label})  {hit['title']}".rstrip() + f"\n    {hit['snippet']}")
    if not answer["hits"]:
        say("Nothing matches.")
    if not answer["complete"]:
        print("Some sessions are still being indexed.", file=sys.stderr)


def forget(
    session: MaybeSession = None,
    project: ProjectOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Every session and project.")] = False,
    remembered: Annotated[
        bool, typer.Option("--remembered", help="Also the lines that the session saved in project memory.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete all that memd holds about a session or a project. Agents' transcripts are not touched."""
    named = scope(session, project)
    if bool(named) == everything:
        raise MemdError("Say what to forget: a session, --project FOLDER or --all.")
    wire, may_ask = Wire(timeout=_FORGET_SECONDS), sys.stdin.isatty() and not yes
    if may_ask:
        typer.confirm(f"Delete all that memd holds about {session or project or 'everything'}?", abort=True)
    with progress("Forgetting"):
        answer = wire.post(
            "/v1/forget", everything=everything or None, remembered=remembered or None, **named
        )
    if as_json:
        say_json(answer)
        return
    say(f"Forgotten sessions: {', '.join(answer['forgotten']) or 'none'}.")
    for path in answer["remaining"]:
        say(f"{path} is a damaged database that may hold some of it; delete it yourself.")
    if lines := answer.get("remembered"):
        heading = "Deleted from project memory:" if remembered else "It saved these lines in project memory:"
        say("\n".join([heading, *(f"- {line}" for line in lines)]))
    if lines and not remembered:
        if may_ask and typer.confirm("Delete them too?"):
            wire.post("/v1/forget", remembered=True, **named)
        else:
            say(f"They are kept. `memd forget {shlex.quote(session or '')} --remembered` deletes them.")
