"""Looking into a session, and pinning or correcting a span."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from memd.core.errors import Conflict, NotFound
from memd.core.secrets import mask
from memd.core.spans import Span
from memd.daemon import inspection
from memd.daemon.api import Call, Route
from memd.daemon.session import Session


class _Wanted(Struct, frozen=True, forbid_unknown_fields=True):
    pinned: bool | None = None
    summary: Annotated[str, Meta(max_length=4_000)] | None = None  # Empty to take a correction back.


async def inspect(call: Call) -> object:
    async with call.session() as session:
        await call.engine.sessions.settle(session)
        return await inspection.inspect(call.engine, session)


async def compaction(call: Call) -> object:
    async with call.session() as session:
        return inspection.compaction_report(call.engine, session, call.request.path_params["number"])


async def span(call: Call) -> object:
    async with call.session() as session:
        return inspection.span_report(call.engine, session, _named(call, session))


async def change_span(call: Call) -> object:
    wanted = await call.body(_Wanted)
    async with call.session() as session:
        span, overlay = _named(call, session), session.memory.overlay
        if span.number > len(session.conversation.sealed):
            raise Conflict(f"{span.ref} is still growing; it can be pinned or corrected once it is staged.")
        if wanted.pinned is not None:
            others = overlay.pinned - {span.range}
            overlay = replace(overlay, pinned=others | {span.range} if wanted.pinned else others)
        if wanted.summary is not None:
            corrected = overlay.corrected | {span.range: mask(wanted.summary.replace("\r\n", "\n").strip())}
            overlay = replace(overlay, corrected={range: text for range, text in corrected.items() if text})
        await session.keep_overlay(overlay)
        call.engine.sessions.announce(session)
        return inspection.span_report(call.engine, session, span)


def _named(call: Call, session: Session) -> Span:
    ref, spans = call.request.path_params["ref"], session.conversation.spans()
    if found := [span for span in spans if span.ref == ref]:
        return found[0]
    raise NotFound(f"This session has no span {ref[:40]!r}; it has {len(spans)}, named s1, s2 and so on.")


ROUTES: list[Route] = [
    ("GET", "/v1/sessions/{id}/inspect", inspect),
    ("GET", "/v1/sessions/{id}/compactions/{number:int}", compaction),
    ("GET", "/v1/sessions/{id}/spans/{ref}", span),
    ("POST", "/v1/sessions/{id}/spans/{ref}", change_span),
]
