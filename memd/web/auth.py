"""Who may see the page. Any user of the machine can reach loopback, and any site can send a browser there."""

from collections.abc import Callable
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memd.core.errors import TooLarge
from memd.web.rendering import form_of, refusal, render

_POLICY = "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STYLE = "/static/style.css"
_NO_PASS = "Open the newest link that `memd ui` has printed. Each works once."
_RESTARTED = "`memd ui` was restarted. Open its newest link in another tab, then come back and try again."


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

        answer = await self._turn_away(Request(scope, receive)) or self._app
        await answer(scope, receive, send_with_headers)

    async def _turn_away(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        own_origin = origin == f"http://{host}" or (origin is None and request.method in ("GET", "HEAD"))
        if host not in self._hosts or not own_origin:
            return PlainTextResponse("This request did not come from memd's own page.", 403)
        if _same(request.query_params.get("token", ""), self._token):
            self._token = token_urlsafe()
            self._offer(self.link)
            # Not a redirect: after a click on another site, that would be followed without the cookie.
            welcome = render("welcome")
            welcome.set_cookie(self._cookie, self._pass, httponly=True, samesite="strict")
            return welcome
        if _same(request.cookies.get(self._cookie, ""), self._pass) or request.scope["path"] == _STYLE:
            return None
        try:
            form = await form_of(request)
        except TooLarge:
            form = {}
        return refusal(_RESTARTED if form else _NO_PASS, 403, form)


def _same(given: str, secret: str) -> bool:
    return compare_digest(given.encode(), secret.encode())
