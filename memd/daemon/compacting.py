"""Serving a compaction, and logging what became of each request for one."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import msgspec

from memd.core.entries import Origin
from memd.core.errors import Declined
from memd.core.marker import plan_in
from memd.core.plan import Compaction
from memd.core.pruning.decisions import Trigger
from memd.core.wishes import Wishes
from memd.daemon import breaker
from memd.daemon.engine import Engine
from memd.daemon.following import catch_up, go_to_leaf
from memd.daemon.restoring import Restorable, restore
from memd.daemon.session import Session
from memd.models import strategies
from memd.models.model import Reply, Request


class CompactRequest(Wishes, frozen=True, kw_only=True):
    leaf: str | None = None
    keep_after: str | None = None  # For a host that names its cut by the last record to cover.
    trigger: Trigger = "manual"
    preview: bool = False  # Only show it: nothing is logged, and a pause is no obstacle.
    restore: tuple[Restorable, ...] = ()
    listings: tuple[str, ...] = ()


# Adds what one host needs to a compaction, or declines it.
Fit = Callable[[Session, Compaction], dict[str, Any]]


async def compact(engine: Engine, id: str, request: CompactRequest, fit: Fit | None = None) -> dict[str, Any]:
    started = time.perf_counter()
    async with engine.sessions.hold(id) as session:
        try:
            compaction = await _make(engine, session, request)
            extras = fit(session, compaction) if fit else {}
            room = (session.thresholds.threshold - compaction.tokens_after) // 2
            restored = restore(
                session.conversation, compaction.covered, request.restore, request.listings, room
            )
        except Declined as reason:
            if not request.preview:
                engine.sessions.commits.decline(id, str(reason))
            raise
        finally:
            engine.work.settle_later(session)
    milliseconds = (time.perf_counter() - started) * 1000
    if not request.preview:
        observing = engine.config.compact.observe_only
        engine.sessions.commits.add(id, "observed" if observing else "served", compaction, milliseconds)
        if observing:
            raise Declined("memd is only observing; `memd show` has what it would have served.")
    return (
        msgspec.structs.asdict(compaction)
        | {"notice": notice(compaction, milliseconds), "restore": restored}
        | extras
    )


async def _make(engine: Engine, session: Session, request: CompactRequest) -> Compaction:
    await catch_up(engine.sessions, session)
    if not request.preview:
        engine.sessions.require_running(session.state)
    if request.leaf:
        await go_to_leaf(engine.sessions, session, request.leaf, may_rewind=not request.preview)
    if not request.preview and not request.focus:
        _require_news(session)
    if request.keep_after:
        request = _cut_after(session, request, request.keep_after)
    wishes = engine.config.compact.fill(request, session.thresholds)
    with nullcontext() if request.preview else breaker.attempt(session, request.trigger):
        return await strategies.compact(session.material, session.thresholds, wishes, asker(engine, session))


def asker(engine: Engine, session: Session) -> strategies.Ask | None:
    async def ask(request: Request) -> Reply:
        async with engine.sessions.lent(session):
            return await engine.caller.ask(request)

    return ask if engine.caller.provider.serves(session.state.project, session.state.repository) else None


def _cut_after(session: Session, request: CompactRequest, last: str) -> CompactRequest:
    branch = session.conversation.branch
    if (position := branch.position(last)) is None:
        raise Declined("The entry to cut after is not on the session's current branch.")
    if position + 1 == len(branch.records):
        return msgspec.structs.replace(request, tail_tokens=0)
    return msgspec.structs.replace(request, keep_from=branch.records[position + 1].id)


def _require_news(session: Session) -> None:
    """Compacting memd's own compaction again would gain nothing, and could go on for ever."""
    floor, entries = session.conversation.rounds.floor, session.conversation.entries
    ours = floor and plan_in(entries[floor - 1].text)
    if ours and all(entry.origin is Origin.INJECTED for entry in entries[floor:]):
        raise Declined("Nothing has been added since the last compaction.")


def notice(compaction: Compaction, milliseconds: float) -> str:
    before, after = round(compaction.tokens_before / 1000), round(compaction.tokens_after / 1000)
    return f"memd: compacted {before}K to {after}K tokens in {milliseconds:.0f} ms"
