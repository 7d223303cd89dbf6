"""`memd status`, `pause` and `resume`: the daemon and its sessions at a glance, and what it leaves alone."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memd.cli.options import AsJson, MaybeSession, ProjectOption, scope
from memd.cli.terminal import console, say, say_json
from memd.core.errors import MemdError
from memd.core.text.controls import printable
from memd.figures import ago, counted, kind_of_compaction, simulated, thousands
from memd.places import Places
from memd.wire import Wire, session_route

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table

Report = dict[str, Any]

_ROWS = 20
_TITLE_CELLS = 40
_ANSWER_SECONDS = 8


def status(
    session: MaybeSession = None,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh every second.")] = False,
    every: Annotated[bool, typer.Option("--all", help=f"List more than the newest {_ROWS}.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the daemon, the model, and how each session stands."""

    def fetch() -> Any:
        return Wire().get(session_route(session)) if session else _daemon_status()

    def picture() -> "RenderableType":
        return _one(fetch()) if session else _overview(fetch(), every)

    if watch and not as_json and console().is_terminal:
        from rich.live import Live

        with suppress(KeyboardInterrupt), Live(picture(), console=console(), auto_refresh=False) as live:
            while True:
                time.sleep(1)
                try:
                    live.update(picture(), refresh=True)
                except MemdError as error:
                    live.update(printable(str(error)), refresh=True)
        return
    while True:
        say_json(fetch()) if as_json else console().print(picture(), soft_wrap=bool(session))
        if not watch:
            return
        print(flush=True)
        time.sleep(1)


def _daemon_status() -> Report:
    """The daemon's report, and whether it needs a restart. A bad configuration explains its absence."""
    from memd import config
    from memd.daemon.build import why_stale

    path = Places.find().config
    try:
        report: Report = Wire(timeout=_ANSWER_SECONDS).get("/v1/status")
    except MemdError:
        config.load(path)
        raise
    try:
        stale = why_stale(report, config.load(path))
        return report | {"restart": f"{stale} Run `memd setup`, or restart `memd serve`." if stale else None}
    except MemdError as error:
        return report | {
            "restart": f"{error} The daemon goes on with the configuration that it started with."
        }


def _overview(report: Report, every: bool) -> "RenderableType":
    from rich.console import Group
    from rich.table import Column, Table

    sessions = report["sessions"] if every else report["sessions"][:_ROWS]
    names = {session["id"]: session.get("short_id", session["id"]) for session in sessions}
    figures = {"CONTEXT": _context, "MEMORY": _memory, "SPANS": _spans}
    if report["model"]["provider"] != "none" or any(session.get("handover") for session in sessions):
        figures["HAND-OVER"] = _handover
    numbers = [Column(name, justify="right", no_wrap=True) for name in figures]
    table = Table(
        Column("SESSION", overflow="fold"),
        Column("HOST", no_wrap=True),
        Column("PROJECT", no_wrap=True, max_width=max(8, console().width - 40 - 10 * len(figures))),
        *numbers,
        Column("STATE", no_wrap=True),
        box=None,
        pad_edge=False,
    )
    for session in sessions:
        project = printable(PurePath(session["repository"]).name) or "-"
        cells = (figure(session) for figure in figures.values())
        table.add_row(names[session["id"]], session["host"], project, *cells, _state(session))
    notes = [f"{names[session['id']]}: {note}" for session in sessions for note in _notes(session)]
    if hidden := len(report["sessions"]) - len(sessions):
        notes.append(f"{hidden} older sessions are listed by --all.")
    titles = [printable(session.get("title", "")) for session in sessions]
    body = (
        _titled(table, titles)
        if sessions
        else "No sessions yet. One appears as soon as an agent writes to its transcript."
    )
    return Group(*map(printable, _daemon(report)), "", body, *map(printable, ["", *notes] if notes else []))


def _titled(table: "Table", titles: list[str]) -> "RenderableType":
    """Each title ends its row where there is room for that, and otherwise stands under it."""
    from rich.console import Group
    from rich.text import Text

    screen = console()
    rows = ["".join(part.text for part in line) for line in screen.render_lines(table, pad=False)]
    if len(rows) != len(titles) + 1:  # An id was folded.
        return table
    if screen.width - Text(rows[0]).cell_len >= _TITLE_CELLS:
        lines = [f"{row}  {title}" for row, title in zip(rows, ["TITLE", *titles], strict=True)]
    else:
        pairs = zip(rows, ["", *titles], strict=True)
        lines = [line for row, title in pairs for line in (row, title and f"  {title}") if line]
    return Group(*(Text(line.rstrip(), no_wrap=True, overflow="ellipsis") for line in lines))


def _one(session: Report) -> str:
    left = f"{session['percent_left']}% left before compaction at {thousands(session['threshold'])}"
    updates = f"update {session['memory_updates']}, written {_memory(session)}"
    rows = {
        "Session": f"{session['id']} ({session['host']}), {_state(session)}",
        "Title": session.get("title"),
        "Project": session["project"] or "-",
        "Source": session["transcript"] or f"{session['cursor']} pushed messages",
        "Context": f"{_context(session)} tokens; {left}",
        "Memory": f"{updates}\n{session['memory_path']}" if session["memory_path"] else "not written yet",
        "Spans": f"{session['spans_staged']} staged",
        "Next": f"compaction {kind_of_compaction(session)}",
        "Cost": simulated(session["saving"], "this session") if session.get("saving") else "",
        "Notes": "\n".join(_notes(session)),
    }
    lines = (f"{name:9}{value}".replace("\n", "\n" + " " * 9) for name, value in rows.items() if value)
    return printable("\n".join(lines))


def _daemon(report: Report) -> Iterator[str]:
    counting = "cl100k" if report["tokenizer"] == "cl100k" else "estimated from bytes"
    yield f"memd {report['version']}, pid {report['pid']}. Tokens: {counting}."
    if report["restart"]:
        yield report["restart"]
    yield from describe_model(report["model"])
    if report["vectors"] != "off":
        yield f"Vector search: {report['vectors']}."
    if report["observe_only"]:
        yield "Observing only: agents compact by themselves."
    if size := report.get("working_tokens"):
        yield f"Working size: {thousands(size)}."
    elif saving := report.get("saving"):
        which = f"{saving['sessions']} of your sessions"
        advice = f"`memd setup --working-tokens {saving['working_tokens']}` sets it."
        yield f"{simulated(saving, which)} {advice}"
    if report["polling"]:
        yield "File events are unavailable, so transcripts are polled."
    if report["paused"]:
        yield describe_pauses(report["paused"])


def describe_model(model: Report) -> Iterator[str]:
    if model["provider"] == "none":
        yield "Model: none, so code writes every summary. `memd setup --model host` adds a hand-over."
        return
    spent = f"{thousands(model['tokens_today'])} of {thousands(model['daily_tokens'])} tokens today"
    yield f"Model: {model['name'] or 'each agent’s own login'}. {spent}; {model['queued']} spans queued."
    if model["last_error"]:
        yield model["last_error"] + (f" Next try in {model['retry_in']} s." if model["retry_in"] else "")


def _notes(session: Report) -> Iterator[str]:
    tally = session["compactions"]
    if counts := counted(tally):
        yield f"compactions: {counts}"
    for reason, count in tally["reasons"].items():
        yield f"declined {count}×: {reason}"
    if session["broken_lines"]:
        yield f"broken lines skipped: {session['broken_lines']}"
    if notice := session.get("memory_notice"):
        yield f"last save of MEMORY.md: {notice}"
    if session["problem"]:
        yield session["problem"]


def _context(session: Report) -> str:
    return f"{thousands(session['context_tokens'])}/{thousands(session['window'])}"


def _memory(session: Report) -> str:
    return ago(session["memory_written"]) if session["memory_written"] else "-"


def _spans(session: Report) -> str:
    return str(session["spans_staged"])


def _handover(session: Report) -> str:
    if written := session.get("handover_written"):
        return ago(written)
    return "when due" if session.get("handover") else "none"


def _state(session: Report) -> str:
    if session["paused"]:
        return "paused"
    return "ready" if session["ready"] else "reading" if session["context_tokens"] else "empty"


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
