"""Compactions for the two clients that cannot say where to cut: Claude Code's mod and Codex's gateway."""

import time
from typing import Annotated, Any, Literal

import anyio
from msgspec import Meta, Struct
from msgspec.structs import replace

from memd.core.entries import Kind
from memd.core.errors import Declined, NotFound
from memd.core.plan import Compaction
from memd.daemon.api import Call, Route
from memd.daemon.compacting import CompactRequest, compact, notice
from memd.daemon.engine import Engine
from memd.daemon.following import catch_up, go_to_leaf, wait_until
from memd.daemon.routes.hooks import follow
from memd.daemon.routes.sessions import Tokens
from memd.daemon.session import Session
from memd.hosts.claude_code.rows import Row, is_current_enough, tail_of, unwritten
from memd.hosts.source import NotYet

_CARRY_ON = "Carry on with the work from where it stands, without asking the user to repeat anything."
_CHARACTERS_IN_A_TOKEN = 4
_FIRST_WRITE_SECONDS = 0.5
_BRIEF = "## Your task, as it was given"


class Held(Struct, frozen=True):
    """The conversation that Claude Code is about to compact."""

    transcript: str
    rows: Annotated[list[Row], Meta(min_length=1)]
    trigger: Literal["manual", "auto", "plugin", "precompute"]
    direct: bool = True  # The mod cannot stand in for the summariser, so Claude Code will restore nothing.
    focus: Annotated[str, Meta(max_length=10_000)] | None = None
    window: Tokens | None = None
    tokens: int = 0  # The context at the last response, which may not be written yet.


class Thread(Struct, frozen=True):
    """The thread that Codex asks its provider to summarise."""

    transcript: str
    last_result: str = ""  # The id of the last call that has a result.
    automatic: bool = True


async def compact_claude_code(call: Call) -> object:
    started, held, engine = time.perf_counter(), await call.body(Held), call.engine
    id = await _follow_once_written(engine, held.transcript)
    if held.trigger == "precompute":
        return _spare_the_summariser(engine, id)
    async with engine.sessions.hold(id) as session:
        session.update(window=held.window or session.state.window)
        await _follow_rows(engine, session, held.rows)

    def fit(session: Session, compaction: Compaction) -> dict[str, Any]:
        missing = sum(row.size for row in unwritten(held.rows, session.conversation))
        after = compaction.tokens_after + missing // _CHARACTERS_IN_A_TOKEN
        whole = replace(
            compaction, tokens_before=max(compaction.tokens_before, held.tokens), tokens_after=after
        )
        return {
            "keep": tail_of(held.rows, session.conversation, compaction.covered),
            "brief": _brief(session, compaction.summary),
            "notice": notice(whole, (time.perf_counter() - started) * 1000),
        }

    request = CompactRequest(
        focus=held.focus or None,
        trigger="proactive" if held.trigger == "auto" else "manual",
        restore=("plan", "skills", "files") if held.direct else (),
    )
    served = await compact(engine, id, request, fit)
    parts = [served["summary"], *served["brief"], *served["restore"]]
    if held.direct and held.trigger == "auto" and not served["keep"]:
        parts.append(_CARRY_ON)
    return {
        "session": id,
        "summary": "\n\n".join(part.strip() for part in parts),
        "keep": served["keep"],
        "notice": served["notice"].removeprefix("memd: "),  # Claude Code puts the plugin's name in front.
    }


async def compact_codex(call: Call) -> object:
    """Codex keeps nothing of the agent's, so the summary covers the last step too."""
    body, engine = await call.body(Thread), call.engine
    id = follow(engine, body.transcript)
    async with engine.sessions.hold(id) as session:

        def is_written() -> bool:
            results = (e.call for e in reversed(session.conversation.entries) if e.kind is Kind.RESULT)
            return not body.last_result or body.last_result in results

        await catch_up(engine.sessions, session)
        caught_up = await wait_until(engine.sessions, session, is_written)

    def fit(session: Session, compaction: Compaction) -> dict[str, Any]:
        if not caught_up:
            raise Declined("The transcript has not caught up with the conversation.")
        return {}

    request = CompactRequest(tail_tokens=0, trigger="proactive" if body.automatic else "manual")
    return await compact(engine, id, request, fit)


def _spare_the_summariser(engine: Engine, id: str) -> object:
    """Claude Code may pay for a summary ahead of time. It need not, if memd will have one."""
    engine.sessions.require_running(engine.sessions.find(id))
    if engine.config.compact.observe_only:
        raise Declined("memd is only observing.")
    return {"skip": "memd has the compaction ready."}


async def _follow_once_written(engine: Engine, transcript: str) -> str:
    """A session can fill its window with its first step, before its transcript exists."""
    with anyio.move_on_after(_FIRST_WRITE_SECONDS):
        while transcript:
            try:
                return follow(engine, transcript)
            except (NotFound, NotYet):
                await anyio.sleep(0.02)
    return follow(engine, transcript)


async def _follow_rows(engine: Engine, session: Session, rows: list[Row]) -> None:
    """Wait a moment for a transcript that lags, and take back what a rewind has left in it."""
    await catch_up(engine.sessions, session)
    if engine.sessions.paused(session.state):
        return
    await wait_until(engine.sessions, session, lambda: is_current_enough(rows, session.conversation))
    written = rows[: len(rows) - len(unwritten(rows, session.conversation))]
    if written and session.conversation.branch.knows(written[-1].handle):
        await go_to_leaf(engine.sessions, session, written[-1].handle)


def _brief(session: Session, summary: str) -> list[str]:
    """A subagent's task is not a person's message, so a summary may not quote it. It must not be lost."""
    task = session.conversation.entries[0].text
    return [_BRIEF, task] if session.state.parent and task.strip() not in summary else []


ROUTES: list[Route] = [
    ("POST", "/v1/hosts/claude-code/compact", compact_claude_code),
    ("POST", "/v1/hosts/codex/compact", compact_codex),
]
