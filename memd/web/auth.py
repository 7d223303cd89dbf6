"""Who may see the page. Any user of the machine can reach loopback, and any site can send a browser there."""

from collections.abc import Callable
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    """Trades a one-time token for a cookie, and lets nothing else through."""

    def __init__(self, app: ASGIApp, port: int, offer: Callable[[str], None]) -> None:
        """`offer` is given a new link each time that one is used."""
        self._app = app
        self._hosts = f"127.0.0.1:{port}", f"localhost:{port}"
        self._offer = offer
        self._token = token_urlsafe()
        self._cookie, self._pass = f"memd-{port}", token_urlsafe()

    @property
    def link(self) -> str:
        return f"http://{self._hosts[0]}/?token={self._token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._turn_away(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _turn_away(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        own_origin = origin == f"http://{host}" or (origin is None and request.method in ("GET", "HEAD"))
        if host not in self._hosts or not own_origin:
            return PlainTextResponse("This request did not come from memd's own page.", 403)
        if _same(request.query_params.get("token", ""), self._token):
            self._token = token_urlsafe()
            self._offer(self.link)
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(self._cookie, self._pass, httponly=True, samesite="strict")
            return welcome
        if not _same(request.cookies.get(self._cookie, ""), self._pass):
            return PlainTextResponse("Open the newest link that `memd ui` has printed. Each works once.", 403)
        return None


def _same(given: str, secret: str) -> bool:
    return compare_digest(given.encode(), secret.encode())
