"""Running the gateway between Codex and a custom provider."""

import socket

from memd.core.errors import MemdError
from memd.places import Places


def gateway() -> None:
    """Run the Codex gateway in the foreground. `memd setup codex --gateway` sends Codex through it."""
    import uvicorn

    from memd.daemon.listening import notify
    from memd.hosts.codex.detour import LOOPBACK, Detour
    from memd.hosts.codex.gateway import Gateway

    places = Places.find()
    if not (detour := Detour.load(places.gateway)):
        raise MemdError("The gateway is not set up; run `memd setup codex --gateway` first.")
    try:
        line = socket.create_server((LOOPBACK, detour.port))
    except OSError:
        raise MemdError(f"Port {detour.port} is taken; another gateway may be running.") from None
    options = uvicorn.Config(
        Gateway(detour, places.socket),
        ws="none",
        lifespan="off",
        log_level="warning",
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=5,
    )
    print(
        f"memd's gateway is listening on port {detour.port} for the provider {detour.provider}.", flush=True
    )
    notify("READY=1")
    uvicorn.Server(options).run([line])
