"""The commands that keep running: the daemon, Codex's gateway, the page and the MCP tool server."""

import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from memd.cli.options import SessionOption
from memd.core.errors import MemdError, NotFound
from memd.places import Places
from memd.tools import TOOLS
from memd.wire import Wire, session_route

_TIMEOUT_SECONDS = 15
_LOG_BYTES = 1_000_000


LogFile = Annotated[
    Path | None,
    typer.Option("--log", help="Run as a service that logs to this file, with times, and rotates it."),
]


def serve(log: LogFile = None) -> None:
    """Run the daemon in the foreground."""
    from memd.daemon.server.serve import run_daemon

    _start_logging(log)
    run_daemon(Places.find(), is_service=bool(log or os.environ.get("NOTIFY_SOCKET")))


def _start_logging(file: Path | None) -> None:
    import logging
    from logging.handlers import RotatingFileHandler

    if file:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = RotatingFileHandler(file, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    else:
        logging.basicConfig(format="%(levelname)s %(message)s")  # journald adds the time.
    logging.getLogger("memd").setLevel(logging.INFO)


def gateway(log: LogFile = None) -> None:
    """Run the Codex gateway in the foreground. `memd setup codex --gateway` sends Codex through it."""
    import uvicorn

    from memd.daemon.server.listening import notify
    from memd.hosts.codex.gateway import Gateway
    from memd.hosts.codex.gateway_config import LOOPBACK, GatewayConfig

    _start_logging(log)
    places = Places.find()
    if not (settings := GatewayConfig.load(places.gateway)):
        raise MemdError("The gateway is not set up; run `memd setup codex --gateway` first.")
    try:
        listener = socket.create_server((LOOPBACK, settings.port))
    except OSError:
        raise MemdError(f"Port {settings.port} is taken; another gateway may be running.") from None
    options = uvicorn.Config(
        Gateway(settings, places.socket),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=5,
    )
    print(
        f"memd's gateway is listening on port {settings.port} for the provider {settings.provider}.",
        flush=True,
    )
    notify("READY=1")
    uvicorn.Server(options).run([listener])


def ui(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="On 127.0.0.1; 0 for any that is free.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser.")] = True,
) -> None:
    """Serve a page for reading, searching and correcting what memd holds."""
    import threading
    import webbrowser

    import uvicorn

    from memd.web.auth import AuthMiddleware
    from memd.web.site import listen, site

    wire = Wire()
    wire.get("/v1/health")
    with listen(port, wire) as listener:
        guarded = AuthMiddleware(
            site(wire), listener.getsockname()[1], lambda link: print(f"Another link: {link}", flush=True)
        )
        print(f"{guarded.link}\nThe link works once. Press Ctrl+C to stop.", flush=True)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[guarded.link], daemon=True).start()
        options = uvicorn.Config(guarded, ws="none", lifespan="off", log_level="error", access_log=False)
        uvicorn.Server(options).run([listener])


def mcp(session: SessionOption = None) -> None:
    """Serve the agent's tools on standard input and output, for the calling session or the one given."""
    from memd.cli.mcp_server import serve_tools

    serve_tools(lambda call: _call(session, call.name, call.arguments or {}, call.meta or {}))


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
