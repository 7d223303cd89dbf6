"""What both providers share: the HTTP client, and each failure put into words a person can act on.

A server's own message is never passed on, since it can repeat the key or the conversation.
"""

import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

import httpx2
import msgspec

from memd.models.model import Outage, TooLong

T = TypeVar("T")

_LONGEST_WAIT = 86_400.0
_TOO_LONG = re.compile(r"too long|too large|context[ _](?:length|size|window|limit)", re.IGNORECASE)
_TOKEN_COUNT = re.compile(r"\b(\d{3,9}) (?:tokens|maximum)")
_ADVICE = {
    401: "rejected the API key; check the key",
    402: "wants payment; check the account's balance",
    403: "does not allow this request; check the key's permissions",
    404: "does not know this model or address; check model.name and model.base_url",
    429: "is limiting requests; memd will try again by itself",
}


def http_client() -> httpx2.AsyncClient:
    """Takes no proxy from the environment, and keeps no connection, so it needs no closing."""
    limits = httpx2.Limits(max_keepalive_connections=0)
    return httpx2.AsyncClient(trust_env=False, limits=limits, timeout=httpx2.Timeout(None, connect=10))


def decode(response: httpx2.Response, shape: type[T]) -> T:
    if not response.is_success:
        raise _refusal(response)
    try:
        return msgspec.json.decode(response.content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Outage(
            "The model's server did not answer as this provider does; "
            "check model.base_url, and whether the network wants a login."
        ) from None


def broken(cause: BaseException | None) -> Outage:
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
        return Outage("The model's server cannot be reached; check model.base_url and the network.")
    return Outage("The model's server hung up before its answer ended; memd will try again.", billed=True)


def _refusal(response: httpx2.Response) -> Outage | TooLong:
    status, said = response.status_code, response.text[:2_000]
    if status == 413 or (status == 400 and _TOO_LONG.search(said)):
        counts = [int(count) for count in _TOKEN_COUNT.findall(said)[:2]]
        return TooLong(1 - min(counts) / max(*counts, 1) if counts else 0.0)
    if status >= 500:
        advice = "is overloaded or failing; memd will try again by itself"
    else:
        advice = _ADVICE.get(status, "refused the request; check the [model] settings and the account")
    wait = _seconds(response.headers.get("retry-after", ""))
    return Outage(f"The model's server (HTTP {status}) {advice}.", retry_after=min(wait, _LONGEST_WAIT))


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else 0.0
