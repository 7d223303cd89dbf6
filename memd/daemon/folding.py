"""Making a view's fold: the planner's own, and then what only the daemon can add to it."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from memd.core.errors import Declined
from memd.core.pruning.decisions import Decision, Fold, Reason, Trigger
from memd.core.pruning.folds import based_on, cutting_at
from memd.core.pruning.planner import Planner
from memd.core.wishes import Strategy
from memd.daemon import breaker
from memd.daemon.compacting import asker
from memd.daemon.engine import Engine
from memd.daemon.restoring import Restorable, restore
from memd.daemon.session import Session
from memd.models import strategies


class FoldRequest(Struct, frozen=True, kw_only=True):
    trigger: Trigger = "proactive"
    strategy: Strategy | None = None
    focus: Annotated[str, Meta(max_length=10_000)] | None = None
    restore: tuple[Restorable, ...] = ()
    listings: tuple[str, ...] = ()


async def fold(
    engine: Engine, session: Session, planner: Planner, reason: Reason, request: FoldRequest
) -> Decision | None:
    """A fold that nobody asked for may fail without failing the view."""
    try:
        with breaker.attempt(session, request.trigger):
            decision = planner.fold(reason)
    except Declined as refusal:
        engine.sessions.commits.decline(session.id, str(refusal))
        if request.trigger != "proactive":
            raise
        return None
    if not decision or not decision.fold:
        return decision
    made = decision.fold
    # A view waits for a model only when its own request names the strategy.
    if request.strategy in ("full", "auto", "handoff"):
        made = await _by_a_model(engine, session, planner, made)
    room = (planner.thresholds.fold - decision.tokens) // 3
    restored = restore(session.conversation, made.cut, request.restore, request.listings, room)
    return planner.with_fold(decision, replace(made, restored=tuple(restored)))


async def _by_a_model(engine: Engine, session: Session, planner: Planner, made: Fold) -> Fold:
    material, wishes = planner.material, cutting_at(planner.material, planner.wishes, made.cut)
    with suppress(Declined):
        compaction = await strategies.compact(material, planner.thresholds, wishes, asker(engine, session))
        made = based_on(compaction, material)
    if session.decisions != planner.shape.decisions or len(session.conversation.entries) != planner.shape.end:
        raise Declined("The session changed while memd waited for the model.")
    return made
