"""Shaping a request: asking the planner, keeping what it decides, and answering with the edits."""

import time
from dataclasses import replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from memd.core.entries import Origin
from memd.core.errors import Declined, MemdError
from memd.core.marker import plan_in
from memd.core.pruning import drops
from memd.core.pruning.decisions import Decision, Pruning
from memd.core.pruning.edits import edits_for, first_kept
from memd.core.pruning.planner import Planner
from memd.core.pruning.shape import Shape
from memd.core.wishes import Wishes
from memd.daemon import breaker
from memd.daemon.compacting import notice
from memd.daemon.engine import Engine
from memd.daemon.folding import FoldRequest, fold
from memd.daemon.following import go_to_leaf
from memd.daemon.session import Session


class ViewRequest(FoldRequest, frozen=True, kw_only=True):
    leaf: str | None = None
    prune: dict[str, Any] | None = None  # Overrides the configuration's table of that name.
    overhead: Annotated[int, Meta(ge=0, le=100_000_000)] = 0
    idle_seconds: Annotated[float, Meta(ge=0)] | None = None
    announce: bool = False  # If a fold is due, only say so.


async def view(engine: Engine, session: Session, request: ViewRequest) -> dict[str, Any]:
    started = time.perf_counter()
    engine.sessions.require_running(session.state)
    if engine.config.compact.observe_only:
        raise Declined("memd is only observing, so it leaves requests as they are.")
    if request.leaf:
        await go_to_leaf(engine.sessions, session, request.leaf)
    await session.stage()
    planner = _planner(engine, session, request)
    reason = planner.fold_due(request.trigger)
    if request.trigger == "proactive" and breaker.is_open(session.state):
        reason = None
    if reason and request.announce:
        return _answer(session, planner, planner.shape, "due")
    decision = (reason and await fold(engine, session, planner, reason, request)) or planner.prune()
    session.update(viewed=time.time())
    if not decision:
        return _answer(session, planner, planner.shape, "")
    _keep(engine, session, planner.shape, decision)
    shape = planner.shape.after(decision)
    await engine.sessions.settle(session)
    session.update(context_tokens=shape.used)  # Until the next response reports it.
    if not decision.fold:
        return _answer(session, planner, shape, "remind" if decision.reminder else "drop")
    compaction, milliseconds = decision.fold.compaction, (time.perf_counter() - started) * 1000
    engine.sessions.commits.add(session.id, "committed", compaction, milliseconds)
    return _answer(session, planner, shape, "fold") | {"notice": notice(compaction, milliseconds)}


def reduce(engine: Engine, session: Session, tags: str) -> str:
    shape = shape_of(engine, session)
    decision, answer = drops.reduce(shape, tags)
    _keep(engine, session, shape, decision)
    return answer


def shape_of(engine: Engine, session: Session, overhead: int = 0) -> Shape:
    """By the stored decisions, after undoing those that a rewind has passed."""
    log = engine.sessions.decisions
    stored = log.load(session.id) if session.decisions is None else session.decisions
    standing = [decision for decision in stored if decision.stands_in(session.conversation)]
    if len(standing) < len(stored):
        log.save(session.id, standing, unchanged=0)
    session.decisions = standing
    return Shape(session.conversation, standing, overhead)


def _keep(engine: Engine, session: Session, shape: Shape, decision: Decision) -> None:
    decisions = [*shape.decisions, decision]
    engine.sessions.decisions.save(session.id, decisions, unchanged=len(shape.decisions))
    session.decisions = decisions


def _planner(engine: Engine, session: Session, request: ViewRequest) -> Planner:
    try:
        policy = msgspec.convert(msgspec.structs.asdict(engine.config.prune) | (request.prune or {}), Pruning)
    except msgspec.ValidationError as error:
        raise MemdError(f"`prune` is not valid: {str(error).replace('$.', '')[:200]}.") from None
    thresholds = replace(session.thresholds, automatic=policy.trigger == "proactive")
    wishes = engine.config.compact.fill(Wishes(strategy=request.strategy, focus=request.focus), thresholds)
    idle = _idle_seconds(session) if request.idle_seconds is None else request.idle_seconds
    return Planner(
        session.material, shape_of(engine, session, request.overhead), thresholds, policy, wishes, idle
    )


def _idle_seconds(session: Session) -> float:
    """Since the last model call, as far as the last view or the last response dates it."""
    responses = (
        entry for entry in reversed(session.conversation.entries) if entry.origin is Origin.ASSISTANT
    )
    last_call = max(session.state.viewed, next((entry.time for entry in responses), 0.0))
    return time.time() - last_call if last_call else 0.0


def _answer(session: Session, planner: Planner, shape: Shape, action: str) -> dict[str, Any]:
    thresholds = planner.thresholds
    return {
        "edits": edits_for(shape),
        "record": _unrecorded(shape) if session.state.transcript else None,
        "action": action,
        "notice": "",
        "used": shape.used,
        "window": thresholds.window,
        "threshold": thresholds.threshold,
        "percent_left": thresholds.percent_left(shape.used),
        "level": thresholds.level(shape.used),
        "no_subtasks": shape.used >= thresholds.no_subtasks,
        "breaker_open": breaker.is_open(session.state),
        "tags": shape.tags,
    }


def _unrecorded(shape: Shape) -> dict[str, Any] | None:
    floor, entries = shape.conversation.rounds.floor, shape.conversation.entries
    if not shape.fold or (floor and plan_in(entries[floor - 1].text) == shape.fold.compaction.id):
        return None
    compaction = shape.fold.compaction
    return {
        "id": compaction.id,
        "summary": compaction.summary,
        "keep_from": first_kept(shape),
        "tokens_before": compaction.tokens_before,
    }
