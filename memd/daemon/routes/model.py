"""The model: trying it, and lending it a client's login."""

from typing import Annotated

from msgspec import Meta, Struct

from memd.core.errors import MemdError
from memd.daemon.api import Call, Route
from memd.models.model import Reply, Request

_PROBE = Request("Answer in one word.", "Are you there?", max_tokens=16)
_HISTORY_DAYS = 30


class _Offer(Struct, frozen=True):
    quota_used: float | None = None  # Per cent.


class _Answer(Struct, frozen=True):
    text: str = ""
    stop_reason: str | None = None
    tokens: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    error: str | None = None


async def check(call: Call) -> object:
    caller, problem = call.engine.caller, None
    if caller.provider.serves():
        try:
            await caller.ask(_PROBE)
        except MemdError as error:
            problem = str(error)
    return {"provider": call.engine.config.model.provider, "problem": problem}


async def spend(call: Call) -> object:
    return {"days": [{"day": day, "tokens": n} for day, n in call.engine.caller.spend.history(_HISTORY_DAYS)]}


async def lend(call: Call) -> object:
    offer = await call.body(_Offer)
    async with call.session() as session:
        await call.engine.sessions.settle(session)
    return await call.engine.lending.lend(session.state, offer.quota_used or 0)


async def hand_in(call: Call) -> object:
    answer, job, lending = await call.body(_Answer), call.request.path_params["job"], call.engine.lending
    if answer.error is not None:
        lending.failed(call.session_id, job, answer.error)
    else:
        reply = Reply(answer.text, answer.stop_reason or "end_turn", answer.tokens or 0)
        await lending.answered(call.session_id, job, reply)
    return {}


ROUTES: list[Route] = [
    ("POST", "/v1/model/check", check),
    ("GET", "/v1/model/spend", spend),
    ("POST", "/v1/sessions/{id}/jobs/next", lend),
    ("POST", "/v1/sessions/{id}/jobs/{job}", hand_in),
]
