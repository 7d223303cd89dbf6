"""The `/v1` routes, one module for each subject. `docs/api.md` describes them."""

from memd.daemon.api import Route
from memd.daemon.routes import control, memory, sessions, view

ROUTES: list[Route] = [
    *control.ROUTES,
    *memory.ROUTES,
    *sessions.ROUTES,
    *view.ROUTES,
]
