"""What a client's shim asks on the person's behalf, and what memd has seen of each client."""

from dataclasses import dataclass

from starlette.requests import Request

from memd.daemon.evidence import Witness
from memd.daemon.server.http import body_of, route
from memd.daemon.slash_command import Caller, SlashCommand, Typed


@dataclass(frozen=True)
class HostRoutes:
    slash_command: SlashCommand
    witness: Witness

    @route("POST", "/v1/hosts/{host}/command")
    async def command(self, request: Request) -> object:
        return await self.slash_command.answer(await body_of(request, Typed))

    @route("POST", "/v1/hosts/{host}/sign")
    async def sign(self, request: Request) -> object:
        """A shim asks as it starts and around each turn, which also shows that it is running."""
        caller = await body_of(request, Caller)
        self.witness.heard_from(request.path_params["host"])
        return {"text": self.slash_command.sign(caller)}

    @route("GET", "/v1/hosts")
    async def evidence(self, request: Request) -> object:
        return self.witness.evidence()
