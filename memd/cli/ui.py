"""`memd ui`: the inspection page, for as long as the command runs."""

import sys
from typing import Annotated

import typer

from memd.wire import Wire


def ui(
    port: Annotated[int, typer.Option(min=0, max=65_535, help="On 127.0.0.1; 0 for any that is free.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser.")] = True,
) -> None:
    """Serve a page for reading, searching and correcting what memd holds."""
    import socket
    import threading
    import webbrowser

    import uvicorn

    from memd.web.door import Door
    from memd.web.pages import site

    wire = Wire()
    wire.get("/v1/health")
    with socket.create_server(("127.0.0.1", port)) as listener:
        door = Door(
            site(wire), listener.getsockname()[1], lambda link: print(f"Another link: {link}", flush=True)
        )
        print(f"{door.link}\nThe link works once. Press Ctrl+C to stop.", flush=True)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[door.link], daemon=True).start()
        options = uvicorn.Config(door, ws="none", lifespan="off", log_level="error", access_log=False)
        uvicorn.Server(options).run([listener])
