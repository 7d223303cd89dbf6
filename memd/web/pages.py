"""The pages. Each asks the daemon over its socket and fills a template, which escapes everything."""

from bisect import bisect_left
from collections.abc import Awaitable, Callable
from itertools import accumulate, pairwise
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
LEFT, RIGHT, TOP, BOTTOM = 78, 980, 12, 200
_LONGEST_GAP_SECONDS = 300  # A night's sleep takes no more room than a coffee.
_TICKS = 5
_LABEL_WIDTH = 70


def sessions(wire: Wire, fields: Fields) -> Response:
    return _render("sessions", status=wire.get("/v1/status"))


def overview(wire: Wire, fields: Fields) -> Response:
    report = wire.get(_route(fields, "inspect"))
    return _render("overview", **report, plot=plot(report))


def original(wire: Wire, fields: Fields) -> Response:
    """A span beside its summary, or anything else that a reference stands for."""
    page = wire.post(
        _route(fields, "expand"), ref=fields["ref"], page=_number(fields.get("page", "1"), "A page")
    )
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
    if "undo" in fields:
        wire.post(_route(fields, "memory/undo"), save=_number(fields["undo"], "A save"))
    else:
        wire.post(_route(fields, "memory"), text=fields.get("text"), revision=fields.get("revision"))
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


def _number(text: str, of: str) -> int:
    try:
        return min(max(int(text), 1), 10**9)
    except ValueError:
        raise NotFound(f"{of} is named by its number.") from None


def plot(report: dict[str, Any]) -> dict[str, Any] | None:
    history, threshold = report["timeline"], report["thresholds"]["compact"]
    if len(history["points"]) < 2:
        return None
    counts, times, tokens = zip(*history["points"], strict=True)
    gaps = (min(max(later - earlier, 1), _LONGEST_GAP_SECONDS) for earlier, later in pairwise(times))
    elapsed = list(accumulate(gaps, initial=0)) if all(times) else [count - counts[0] for count in counts]
    xs = [round(LEFT + (RIGHT - LEFT) * moment / (elapsed[-1] or 1), 1) for moment in elapsed]
    # A threshold far above the session would flatten it.
    top = 1.08 * max(*tokens, min(threshold, 3 * max(tokens)), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    def x(entries: int) -> float:
        at = min(max(bisect_left(counts, entries), 1), len(counts) - 1)
        share = min(max((entries - counts[at - 1]) / (counts[at] - counts[at - 1] or 1), 0), 1)
        return round(xs[at - 1] + share * (xs[at] - xs[at - 1]), 1)

    unit = next(n * 10**power for power in range(13) for n in (1, 2, 5) if top / (n * 10**power) <= _TICKS)
    ticks = {min(bisect_left(xs, LEFT + (RIGHT - LEFT) * n / _TICKS), len(xs) - 1) for n in range(_TICKS)}
    return {
        "left": LEFT,
        "right": RIGHT,
        "top": TOP,
        "bottom": BOTTOM,
        "line": " ".join(f"{at},{y(value)}" for at, value in zip(xs, tokens, strict=True)),
        "threshold": y(threshold) if threshold <= top else None,
        "levels": [(y(value), thousands(value)) for value in range(0, int(top), unit)],
        "times": [
            (xs[at], clock(times[at]) if all(times) else f"entry {counts[at]}")
            for at in sorted(ticks)
            if xs[at] < RIGHT - _LABEL_WIDTH
        ],
        **{kind: sorted(set(map(x, history[kind]))) for kind in ("memory", "spans", "compactions")},
    }
