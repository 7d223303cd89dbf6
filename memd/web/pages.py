"""The pages. Each asks the daemon over its socket and fills a template."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from starlette.responses import RedirectResponse, Response

from memd.core.errors import Declined, NotFound
from memd.core.memory import document
from memd.core.memory.facts import CORRECTION_CHARS
from memd.web.plot import plot
from memd.web.rendering import render
from memd.wire import Wire, session_route

Fields = dict[str, Any]  # A request's query, form and path, together.
Page = Callable[[Wire, Fields], Response]


def sessions(wire: Wire, fields: Fields) -> Response:
    return render("sessions", status=wire.get("/v1/status"))


def overview(wire: Wire, fields: Fields) -> Response:
    report = wire.get(_route(fields, "inspect"))
    return render("overview", **report, plot=plot(report))


def original(wire: Wire, fields: Fields) -> Response:
    """What a reference stands for: a span beside its summary, and anything else among its neighbours."""
    ref, number = fields["ref"], _number(fields.get("page", "1"), "A page")
    page = wire.post(_route(fields, "expand"), ref=ref, page=number)
    shown = {"session": wire.get(_route(fields)), "page": page, "query": fields.get("q", "")}
    if re.fullmatch(r"s\d+", ref):
        span = wire.get(_route(fields, f"spans/{ref}"))
        return render("span", **shown, span=span, limit=CORRECTION_CHARS, changed=fields.get("changed", ""))
    is_entries = re.fullmatch(r"[se\d-]+", ref)
    return render("original", **shown, around=is_entries and wire.get(_route(fields, f"around/{ref}")))


def change_span(wire: Wire, fields: Fields) -> Response:
    """Either button saves what was typed. A summary that was not touched is not sent: it may be outdated."""
    change = {"pinned": {"yes": True, "no": False}.get(fields.get("pinned", ""))}
    if fields.get("summary") != fields.get("shown"):
        change["summary"] = fields.get("summary")
    wire.post(_route(fields, f"spans/{quote(fields['ref'])}"), **change)
    changed = " ".join(name for name, value in change.items() if value is not None) or "nothing"
    return RedirectResponse(f"?{urlencode({'changed': changed})}", 303)


def upcoming(wire: Wire, fields: Fields) -> Response:
    report = wire.get(_route(fields, "inspect"))
    try:
        made, reason = wire.post(_route(fields, "compact"), preview=True, strategy=report["strategy"]), ""
    except Declined as declined:
        made, reason = None, str(declined)
    return render("next", **report, compaction=made, reason=reason)


def handover(wire: Wire, fields: Fields) -> Response:
    return render("handover", **wire.get(_route(fields, "inspect")))


def compaction(wire: Wire, fields: Fields) -> Response:
    report = wire.get(_route(fields, f"compactions/{fields['number']}"))
    return render("compaction", session=wire.get(_route(fields)), compaction=report)


def memory(wire: Wire, fields: Fields) -> Response:
    file = wire.get(_route(fields, "memory"))
    return render("memory", session=wire.get(_route(fields)), memory=file, saved="saved" in fields)


def save_memory(wire: Wire, fields: Fields) -> Response:
    """Save, or undo the last save. An undo leaves in the box what was typed there."""
    copy = {"text": fields.get("text", ""), "revision": fields.get("revision", "")}
    if "undo" not in fields:
        wire.post(_route(fields, "memory"), text=fields.get("text"), revision=copy["revision"])
    else:
        file = wire.post(_route(fields, "memory/undo"), save=_number(fields["undo"], "A save"))
        rows = document.parse(copy["text"])[1]
        if rows and not copy["revision"].startswith(document.revision_of(row.text for row in rows)):
            session = wire.get(_route(fields))
            return render("memory", session=session, memory=file | copy, saved=True, is_draft=True)
    return RedirectResponse("memory?saved=1", 303)


def search(wire: Wire, fields: Fields) -> Response:
    query, id = fields.get("q", "").strip(), fields.get("session") or None
    found = wire.post("/v1/search", query=query, session=id, limit=30) if query else None
    return render("search", query=query, found=found, session=id and wire.get(session_route(id)))


def spend(wire: Wire, fields: Fields) -> Response:
    return render("spend", model=wire.get("/v1/status")["model"], days=wire.get("/v1/model/spend")["days"])


PAGES: list[tuple[str, str, Page]] = [
    ("GET", "/", sessions),
    ("GET", "/search", search),
    ("GET", "/spend", spend),
    ("GET", "/sessions/{id}", overview),
    ("GET", "/sessions/{id}/next", upcoming),
    ("GET", "/sessions/{id}/handover", handover),
    ("GET", "/sessions/{id}/compactions/{number:int}", compaction),
    ("GET", "/sessions/{id}/memory", memory),
    ("POST", "/sessions/{id}/memory", save_memory),
    ("GET", "/sessions/{id}/refs/{ref}", original),
    ("POST", "/sessions/{id}/refs/{ref}", change_span),
]


def _route(fields: Fields, action: str = "") -> str:
    return session_route(fields["id"], action)


def _number(text: str, of: str) -> int:
    try:
        return min(max(int(text), 1), 10**9)
    except ValueError:
        raise NotFound(f"{of} is named by its number.") from None
