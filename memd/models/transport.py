"""What both providers share: the HTTP client, and each failure put into words a person can act on."""

import re
import time
from email.utils import mktime_tz, parsedate_tz
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec

from memd.core.text.escaping import one_line
from memd.core.text.refusals import says_too_long
from memd.core.text.secrets import mask
from memd.models.model import Outage, Request, TooLong

T = TypeVar("T")

_LONGEST_WAIT = 86_400.0
_QUOTA_WAIT = 3_600.0
_EXPLANATION_CHARS = 300
_QUOTED_CHARS = 16  # A run this long that is also in the request is taken for a quotation of it.
_LOCAL_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_TOKEN_COUNT = re.compile(r"\b(\d{3,9}) (?:tokens|maximum)")
_ADVICE = {
    401: "rejected the API key; check the key",
    402: "wants payment; check the account's balance",
    403: "does not allow this request; check the key's permissions",
    404: "does not know this model or address; check model.name and model.base_url",
    429: "is limiting requests; memd will try again by itself",
}


class _Error(msgspec.Struct):
    message: str = ""
    code: object = None


class _Failure(msgspec.Struct):
    """The body of a refusal, in either provider's form."""

    error: _Error | str = ""


def is_local(base_url: str) -> bool:
    """Whether an address is on this machine or its own network. An empty one is the provider's own."""
    host = urlsplit(base_url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_LOCAL_DOMAINS))


def http_client(base_url: str) -> httpx2.AsyncClient:
    """Uses the environment's proxy for a hosted server. It keeps no connection, so it needs no closing."""
    limits, timeout = httpx2.Limits(max_keepalive_connections=0), httpx2.Timeout(None, connect=10)
    try:
        return httpx2.AsyncClient(trust_env=not is_local(base_url), limits=limits, timeout=timeout)
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise Outage(
            "The proxy in the environment cannot be used; name an HTTP proxy in HTTPS_PROXY."
        ) from None


def decode(response: httpx2.Response, shape: type[T], request: Request, key: str) -> T:
    """The answer to `request`. A refusal is raised in words that repeat neither the request nor the key."""
    if not response.is_success:
        raise _refusal(response, request, key)
    try:
        return msgspec.json.decode(response.content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Outage(
            "The model's server did not answer as this provider does; "
            "check model.base_url, and whether the network wants a login."
        ) from None


def broken(cause: BaseException | None) -> Outage:
    if isinstance(cause, httpx2.ProxyError):
        return Outage("The proxy refused the connection to the model's server; check HTTPS_PROXY.")
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
        return Outage("The model's server cannot be reached; check model.base_url and the network.")
    return Outage("The model's server hung up before its answer ended; memd will try again.", billed=True)


def _refusal(response: httpx2.Response, request: Request, key: str) -> Outage | TooLong:
    status, said = response.status_code, response.text[:2_000]
    if status == 413 or (status != 429 and says_too_long(said)):
        counts = [int(count) for count in _TOKEN_COUNT.findall(said)[:2]]
        return TooLong(1 - min(counts) / max(*counts, 1) if counts else 0.0)
    error, wait = _error_in(response), _seconds(response.headers.get("retry-after", ""))
    if error.code == "insufficient_quota":  # It comes with the status of a rate limit, but does not pass.
        advice, wait = "says that the account's quota is used up; check its plan and billing", _QUOTA_WAIT
    elif status >= 500:
        advice = "is overloaded or failing; memd will try again by itself"
    else:
        advice = _ADVICE.get(status, "refused the request; check the [model] settings and the account")
    message = f"The model's server (HTTP {status}) {advice}."
    if explanation := _without_quotations(error.message.replace(key, "…") if key else error.message, request):
        message += f" It said: {explanation}"
    return Outage(message, retry_after=min(wait, _LONGEST_WAIT))


def _error_in(response: httpx2.Response) -> _Error:
    try:
        error = msgspec.json.decode(response.content, type=_Failure).error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _Error()
    return _Error(error) if isinstance(error, str) else error


def _without_quotations(explanation: str, request: Request) -> str:
    """A server's words, fit for a log, which may hold no conversation."""
    said = one_line(mask(explanation), _EXPLANATION_CHARS)
    asked = " ".join(f"{request.system} {request.prompt}".split())
    starts = [at for at in range(len(said) - _QUOTED_CHARS + 1) if said[at : at + _QUOTED_CHARS] in asked]
    return f"{said[: starts[0]]}…{said[starts[-1] + _QUOTED_CHARS :]}" if starts else said


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else 0.0
