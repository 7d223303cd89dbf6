"""`memd mcp`: the recall tools, for agents that speak the Model Context Protocol."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from memd import __version__
from memd.cli.options import SessionOption
from memd.core.errors import MemdError, NotFound
from memd.tools import TOOLS
from memd.wire import Wire, session_route

_TIMEOUT_SECONDS = 15
_ALWAYS_LISTED = {"anthropic/alwaysLoad": True}  # Or Claude Code hides them behind its tool search.


def mcp(session: SessionOption = None) -> None:
    """Serve the agent's tools on standard input and output, for the calling session or the one given."""
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool(**tool, _meta=_ALWAYS_LISTED) for tool in TOOLS])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await anyio.to_thread.run_sync(
                _call, session, call.name, call.arguments or {}, call.meta or {}
            )
        except MemdError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    async def run() -> None:
        server = Server("memd", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


def _call(session: str | None, name: str, arguments: dict[str, Any], meta: Mapping[str, Any]) -> str:
    if name not in (tool["name"] for tool in TOOLS):
        raise NotFound("memd has no such tool.")
    wire = Wire(timeout=_TIMEOUT_SECONDS)
    caller = wire.post(
        "/v1/caller",
        session=session or meta.get("threadId") or os.environ.get("CLAUDE_CODE_SESSION_ID"),
        call=meta.get("claudecode/toolUseId"),
        project=str(Path.cwd()),
    )
    return str(wire.request("POST", session_route(caller["id"], f"tools/{name}"), arguments)["text"])
