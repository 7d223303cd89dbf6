"""The pages. Each asks the daemon over its socket and fills a template, which escapes everything."""

from collections.abc import Awaitable, Callable
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import parse_qsl, quote

from anyio.to_thread import run_sync
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from memd.core.errors import Declined, MemdError, NotFound, Unavailable
from memd.figures import ago, clock, thousands
from memd.web.plot import plot
from memd.wire import Wire, session_route

Fields = dict[str, Any]  # A request's query, form and path, together.
Page = Callable[[Wire, Fields], Response]

_templates = Environment(loader=PackageLoader("memd.web"), autoescape=True, undefined=StrictUndefined)
_templates.filters |= {
    "thousands": thousands,
    "ago": ago,
    "clock": clock,
    "name": lambda path: PurePath(path).name,
}


def sessions(wire: Wire, fields: Fields) -> Response:
    return _render("sessions", status=wire.get("/v1/status"))


def overview(wire: Wire, fields: Fields) -> Response:
    report = wire.get(_route(fields, "inspect"))
    return _render("overview", **report, plot=plot(report))


def original(wire: Wire, fields: Fields) -> Response:
    """A span beside its summary, or anything else that a reference stands for."""
    page = wire.post(_route(fields, "expand"), ref=fields["ref"], page=_page_number(fields))
    is_span = fields["ref"].startswith("s") and fields["ref"][1:].isdigit()
    span = wire.get(_route(fields, f"spans/{quote(fields['ref'])}")) if is_span else None
    return _render("original", session=wire.get(_route(fields)), page=page, span=span)


def change_span(wire: Wire, fields: Fields) -> Response:
    pinned = {"yes": True, "no": False}.get(fields.get("pinned", ""))
    wire.post(_route(fields, f"spans/{quote(fields['ref'])}"), pinned=pinned, summary=fields.get("summary"))
    return RedirectResponse(quote(fields["ref"]), 303)


def upcoming(wire: Wire, fields: Fields) -> Response:
    strategy = wire.get(_route(fields, "inspect"))["strategy"]
    try:
        compaction, reason = wire.post(_route(fields, "compact"), preview=True, strategy=strategy), ""
    except Declined as declined:
        compaction, reason = None, str(declined)
    return _render("next", session=wire.get(_route(fields)), compaction=compaction, reason=reason)


def compaction(wire: Wire, fields: Fields) -> Response:
    report = wire.get(_route(fields, f"compactions/{fields['number']}"))
    return _render("compaction", session=wire.get(_route(fields)), compaction=report)


def memory(wire: Wire, fields: Fields) -> Response:
    file = wire.get(_route(fields, "memory"))
    return _render("memory", session=wire.get(_route(fields)), memory=file, saved="saved" in fields)


def save_memory(wire: Wire, fields: Fields) -> Response:
    wire.post(_route(fields, "memory"), text=fields.get("text"))
    return RedirectResponse("memory?saved=1", 303)


def search(wire: Wire, fields: Fields) -> Response:
    query, id = fields.get("q", "").strip(), fields.get("session") or None
    hits = wire.post("/v1/search", query=query, session=id, limit=30)["hits"] if query else []
    return _render("search", query=query, hits=hits, session=id and wire.get(session_route(id)))


def spend(wire: Wire, fields: Fields) -> Response:
    return _render("spend", model=wire.get("/v1/status")["model"], days=wire.get("/v1/model/spend")["days"])


_PAGES: list[tuple[str, str, Page]] = [
    ("GET", "/", sessions),
    ("GET", "/search", search),
    ("GET", "/spend", spend),
    ("GET", "/sessions/{id}", overview),
    ("GET", "/sessions/{id}/next", upcoming),
    ("GET", "/sessions/{id}/compactions/{number:int}", compaction),
    ("GET", "/sessions/{id}/memory", memory),
    ("POST", "/sessions/{id}/memory", save_memory),
    ("GET", "/sessions/{id}/refs/{ref}", original),
    ("POST", "/sessions/{id}/refs/{ref}", change_span),
]


def site(wire: Wire) -> Starlette:
    def endpoint(page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            form = dict(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))
            try:
                return await run_sync(page, wire, {**request.query_params, **form, **request.path_params})
            except MemdError as error:
                status = (
                    404 if isinstance(error, NotFound) else 503 if isinstance(error, Unavailable) else 400
                )
                return _render(
                    "problem", status, problem=str(error), unsaved=form.get("text", form.get("summary"))
                )

        return respond

    routes = [Route(path, endpoint(page), methods=[method]) for method, path, page in _PAGES]
    return Starlette(
        routes=[*routes, Mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))]
    )


def _render(template: str, code: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(f"{template}.html").render({"session": None} | values), code)


def _route(fields: Fields, action: str = "") -> str:
    return session_route(fields["id"], action)


def _page_number(fields: Fields) -> int:
    try:
        return min(max(int(fields.get("page", 1)), 1), 10**9)
    except ValueError:
        raise NotFound("A page is named by its number.") from None
