"""What a session holds that its messages cannot rebuild, as a value that another engine can take up."""

import base64
import zlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memd.core.errors import Conflict, MemdError
from memd.core.handover.handover import Handover
from memd.core.handover.timing import Tries
from memd.core.memory.facts import Insight
from memd.core.view.decisions import Decision
from memd.core.view.shape import Shape
from memd.daemon.sessions.session import Session

_MOST_BYTES = 32_000_000


class Portable(Struct, frozen=True, omit_defaults=True):
    """Programs store this, so a field may be added, with a default, but never renamed."""

    decisions: tuple[Decision, ...] = ()
    insights: dict[str, Insight] = {}
    handovers: tuple[Handover, ...] = ()
    tries: Tries = Tries()


def export(session: Session) -> str:
    packed = msgspec.msgpack.encode(_portable(session), order="deterministic")
    return base64.b64encode(zlib.compress(packed)).decode()


def take_up(session: Session, exported: str, viewed: float) -> None:
    """Its decisions take the place of the session's own. What a model wrote is added to what is there."""
    if session.state.transcript:
        raise Conflict("This session follows a transcript, so no state can be loaded into it.")
    theirs, ours = _read(exported), _portable(session)
    if theirs.decisions != ours.decisions:
        session.replace_decisions(list(theirs.decisions))
    for key in theirs.insights.keys() - session.insights.keys():
        session.add_insight(key, theirs.insights[key])
    held = {(handover.seen, handover.checksum) for handover in session.handovers}
    for handover in theirs.handovers:
        if (handover.seen, handover.checksum) not in held:
            session.add_handover(handover)
    tries = max(ours.tries, theirs.tries, key=lambda tries: tries.spent)
    session.update(viewed=max(session.state.viewed, viewed), handover_tries=tries)


def _portable(session: Session) -> Portable:
    keys = {span.key for span in session.conversation.sealed}
    insights = {key: insight for key, insight in session.insights.items() if key in keys}
    handovers = session.inputs.handovers  # The topics of the newest replace all others.
    needed = *(replace(older, topics=()) for older in handovers[:-1]), *handovers[-1:]
    return Portable(_in_force(session.shape()), insights, needed, session.state.handover_tries)


def _in_force(shape: Shape) -> tuple[Decision, ...]:
    """Only the newest fold shapes a request, and only what was cleared or removed after its cut."""
    kept = []
    for decision in shape.decisions:
        fold = decision.fold if decision.fold is shape.fold else None
        rest = replace(
            decision,
            # The base and the delta say all that the summary does.
            fold=fold and replace(fold, compaction=replace(fold.compaction, summary="")),
            cleared={index: text for index, text in decision.cleared.items() if index >= shape.start},
            removed=tuple(index for index in decision.removed if index >= shape.start),
        )
        if rest.rewrites or decision.at > shape.start:
            kept.append(rest)
    return tuple(kept)


def _read(exported: str) -> Portable:
    try:
        packed = zlib.decompressobj().decompress(base64.b64decode(exported, validate=True), _MOST_BYTES)
        return msgspec.msgpack.decode(packed, type=Portable)
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise MemdError("The saved state is damaged.") from None
