"""The `/v1` routes, one module for each subject. `docs/api.md` describes them."""

from memd.daemon.api import Route
from memd.daemon.routes import (
    control,
    hooks,
    hosts,
    inspection,
    memory,
    model,
    projects,
    recall,
    sessions,
    view,
)

ROUTES: list[Route] = [
    *control.ROUTES,
    *hooks.ROUTES,
    *hosts.ROUTES,
    *inspection.ROUTES,
    *memory.ROUTES,
    *model.ROUTES,
    *projects.ROUTES,
    *recall.ROUTES,
    *sessions.ROUTES,
    *view.ROUTES,
]
