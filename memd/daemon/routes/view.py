"""The edits for a session's next model call."""

from memd.daemon import viewing
from memd.daemon.api import Call, Route


async def view(call: Call) -> object:
    body = await call.body(viewing.ViewRequest)
    async with call.session() as session:
        return await viewing.view(call.engine, session, body)


ROUTES: list[Route] = [("POST", "/v1/sessions/{id}/view", view)]
