"""What memd has done with a session, and would do next, as `memd show` and the page present it."""

from collections import Counter
from typing import Any

from memd.core.entries import Entry, Kind, Origin
from memd.core.errors import Declined, NotFound
from memd.core.marker import plan_in
from memd.core.plan import Compaction, plan
from memd.core.pruning.shape import Shape
from memd.core.spans import Span
from memd.core.summary import span_author, span_summary
from memd.core.timeline import timeline
from memd.core.tokens import estimate
from memd.core.wishes import Strategy, Wishes
from memd.daemon.engine import Engine
from memd.daemon.pacing import Pace
from memd.daemon.reports import session_report
from memd.daemon.session import Session
from memd.daemon.viewing import shape_of
from memd.store.commits import Logged

Report = dict[str, Any]

KINDS = ("system", "summary", "person", "assistant", "tool calls", "tool output")
_LENGTHS = {1: "long", 2: "medium", 3: "short", 4: "one line", 5: "left out"}
_TITLE_CHARS = 160


async def inspect(engine: Engine, session: Session) -> Report:
    conversation, thresholds, shape = session.conversation, session.thresholds, shape_of(engine, session)
    first_in_view, upcoming = _first_in_view(engine, session), _next_compaction(engine, session)
    spans, pace = [], Pace()
    for span in conversation.spans():
        spans.append(_span_row(session, span, first_in_view, upcoming))
        await pace.rest()
    logged = engine.sessions.commits.history(session.id)
    return {
        "session": session_report(engine, session.state),
        "context": _by_kind(shape, first_in_view, session.state.context_tokens),
        "thresholds": {"warning": thresholds.warning, "compact": thresholds.threshold},
        "spans": spans,
        "compactions": [_compaction_row(number, one) for number, one in enumerate(logged, 1)],
        "strategy": _strategy(engine),
        "next": upcoming
        and {
            "tokens_after": upcoming.tokens_after,
            "summary_tokens": conversation.count(upcoming.summary),
            "kept_entries": len(conversation.entries) - upcoming.covered,
            "lengths": Counter(_LENGTHS[span.tier] for span in sorted(upcoming.spans, key=lambda s: s.tier)),
        },
        "timeline": {
            "points": timeline(conversation),
            "memory": [count for count in session.state.memory_history if count <= len(conversation.entries)],
            "spans": [span.stop for span in conversation.sealed],
            "compactions": sorted(
                {*conversation.rounds.summaries, *(d.at for d in shape.decisions if d.fold)}
            ),
        },
    }


def span_report(engine: Engine, session: Session, span: Span) -> Report:
    row = _span_row(session, span, _first_in_view(engine, session), _next_compaction(engine, session))
    correction = session.material.overlay.corrected.get(span.range, "")
    last = len(session.conversation.spans())
    return row | {"summary": span_summary(session.material, span), "correction": correction, "of": last}


def compaction_report(engine: Engine, session: Session, number: int) -> Report:
    """With what the client wrote in its place, if memd only observed."""
    logged = engine.sessions.commits.history(session.id)
    if not 1 <= number <= len(logged):
        raise NotFound(f"This session has no compaction {number}; it has had {len(logged)}.")
    one, entries, native = logged[number - 1], session.conversation.entries, None
    if one.compaction and one.outcome == "observed":
        later = (entries[at] for at in session.conversation.rounds.summaries if at >= one.compaction.covered)
        native = next((entry.text for entry in later if not plan_in(entry.text)), None)
    return _compaction_row(number, one) | {
        "summary": one.compaction and one.compaction.summary,
        "native": native,
    }


def _first_in_view(engine: Engine, session: Session) -> int:
    """A host writes a summary after the tail that it keeps. For memd's own, the log says where that began."""
    shape = shape_of(engine, session)
    plan_id = plan_in(shape.conversation.entries[shape.start].text) if shape.start < shape.end else None
    logged = engine.sessions.commits.history(session.id) if plan_id and not shape.fold else []
    cuts = [one.compaction.covered for one in logged if one.compaction and one.compaction.id == plan_id]
    return min([shape.start, *cuts])


def _strategy(engine: Engine) -> Strategy:
    """Looking costs nothing, so a strategy that would call a model is shown by what it falls back on."""
    return "memory" if engine.config.compact.strategy in ("memory", "auto") else "collapse"


def _next_compaction(engine: Engine, session: Session) -> Compaction | None:
    wishes = engine.config.compact.fill(Wishes(strategy=_strategy(engine)), session.thresholds)
    try:
        return plan(session.material, session.thresholds, wishes)
    except Declined:
        return None


def _span_row(session: Session, span: Span, first_in_view: int, upcoming: Compaction | None) -> Report:
    material = session.material
    is_sealed = span.number <= len(session.conversation.sealed)
    collapsed = upcoming.spans[span.number - 1 : span.number] if upcoming else []
    return {
        "ref": span.ref,
        "state": "collapsed" if span.stop <= first_in_view else "staged" if is_sealed else "open",
        "risk": material.risk(span),
        "tokens": sum(estimate(entry.text) for entry in span.entries),
        "entries": len(span.entries),
        "author": span_author(material, span),
        "pinned": span.range in material.overlay.pinned,
        "next": _LENGTHS[collapsed[0].tier] if collapsed else "kept",
        "title": " ".join(span_summary(material, span, 4).split())[:_TITLE_CHARS],
    }


def _compaction_row(number: int, logged: Logged) -> Report:
    made = logged.compaction
    return {
        "number": number,
        "time": logged.time,
        "outcome": logged.outcome,
        "reason": logged.reason,
        "milliseconds": round(logged.milliseconds, 1),
        "tokens_before": made and made.tokens_before,
        "tokens_after": made and made.tokens_after,
    }


def _by_kind(shape: Shape, first: int, used: int) -> dict[str, int]:
    """Whatever the entries in view do not explain is the host's: its system prompt and its tools."""
    tokens = Counter({"summary": sum(map(shape.text_tokens, shape.fold.texts)) if shape.fold else 0})
    for index in range(first, shape.end):
        tokens[_kind(shape.conversation.entries[index])] += shape.tokens(index, index + 1)
    scale = min(1.0, used / (tokens.total() or 1))
    shares = {kind: int(tokens[kind] * scale) for kind in KINDS[1:]}
    return {"system": used - sum(shares.values()), **shares}


def _kind(entry: Entry) -> str:
    by_kind = {Kind.SUMMARY: "summary", Kind.CALL: "tool calls", Kind.RESULT: "tool output"}
    return by_kind.get(entry.kind) or ("system" if entry.origin is Origin.INJECTED else entry.origin.value)
