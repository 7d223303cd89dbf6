"""The edits for a session's next model call."""

from typing import Annotated

from msgspec import Meta, Struct

from memd.daemon import viewing
from memd.daemon.api import Call, Route


class Reduced(Struct, frozen=True):
    tags: Annotated[str, Meta(max_length=10_000)] | Annotated[list[str | int], Meta(max_length=2_000)]


async def view(call: Call) -> object:
    body = await call.body(viewing.ViewRequest)
    async with call.session() as session:
        return await viewing.view(call.engine, session, body)


async def reduce_tool(call: Call) -> str:
    tags = (await call.body(Reduced)).tags
    async with call.session() as session:
        return viewing.reduce(
            call.engine, session, tags if isinstance(tags, str) else " ".join(map(str, tags))
        )


ROUTES: list[Route] = [("POST", "/v1/sessions/{id}/view", view)]
