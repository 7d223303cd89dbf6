"""Keeping the daemon's copy of one session in step with the caller's history."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from memd.client.history import History, Json
from memd.core.errors import Conflict, NotFound, Unavailable
from memd.wire import session_route

_HUNG_SECONDS = 1.0
_REST_SECONDS = 30.0


class Transport(Protocol):
    """A way to send requests to memd."""

    def request(self, method: str, route: str, body: object = None) -> Any: ...


class Link:
    """Sends a session's requests, after pushing what the daemon lacks of its history."""

    def __init__(self, transport: Transport, opening: Json, history: History) -> None:
        self.opening = opening
        self.usage: tuple[int, Json] | None = None  # For the daemon, with where its response begins.
        self._transport = transport
        self._history = history
        self._opened: Json | None = None
        self._pushed = 0  # How many leading messages the daemon is known to share.
        self._held = 0
        self._takes_pushes = False  # An older daemon would ignore the messages in a view request.
        self._rest_until = 0.0
        self.held_back = False  # The history begins with a record, and a push could erase what it covers.

    def rewind(self, length: int, *, answered: bool) -> None:
        """`answered`: what has gone is only the end of the last request, so its usage still holds."""
        self._pushed = min(self._pushed, length)
        if self.usage and length < self.usage[0]:
            self.usage = (length, self.usage[1]) if answered else None

    def share(self, length: int) -> None:
        """The daemon has said that it holds the originals of this many messages."""
        self._pushed, self._opened = length, None
        self.rewind(length, answered=False)

    def request(self, method: str, action: str = "", body: Json | None = None) -> Any:
        """One of the session's routes, once the daemon has the history."""
        with self._unless_hung():
            return self._send(method, action, body) if self.held_back else self._in_step(method, action, body)

    def view(self, body: Json) -> Any:
        """The view route. What is new since the last call usually goes with it, which saves a request."""
        batches = list(self._history.batches(self._pushed, len(self._history.copies)))
        responses = self._history.responses(self.usage[0]) if self.usage else []
        in_step = self._opened == self.opening and self._pushed == self._held and not self.held_back
        if in_step and self._takes_pushes and len(batches) == 1 and len(responses) <= 1:
            usage = self.usage[1] if self.usage and responses and responses[0] in batches[0] else None
            with suppress(NotFound, Conflict):
                self._held += len(batches[0])  # It may be taken in even if the view is refused.
                answer = self.ask("POST", "view", body | {"push": self._push_of(batches[0], usage)})
                if answer.pop("pushed", False):
                    self._pushed, self.usage = self._held, None if responses else self.usage
                    return answer
            self._opened = None
        answer = self.request("POST", "view", body)
        self._takes_pushes = "pushed" in answer
        answer.pop("pushed", None)
        return answer

    def ask(self, method: str, action: str, body: Json | None = None) -> Any:
        """One of the session's routes, about what the daemon holds now."""
        with self._unless_hung():
            return self._send(method, action, body)

    @contextmanager
    def _unless_hung(self) -> Iterator[None]:
        """A hung daemon is left to rest."""
        started = time.monotonic()
        if started < self._rest_until:
            raise Unavailable("memd did not answer a moment ago.")
        try:
            yield
        except Unavailable:
            if time.monotonic() - started >= _HUNG_SECONDS:
                self._rest_until = time.monotonic() + _REST_SECONDS
            raise

    def report(self, usage: Json) -> None:
        """Tell it at once, for `memd status`, and again with the response, to place it exactly."""
        length = len(self._history.copies)
        self.usage = length, usage
        if length and self._pushed == length and not self.held_back:
            self.request("POST", "messages", self._push_of(range(length, length), usage))

    def _in_step(self, method: str, action: str, body: Json | None) -> Any:
        try:
            self._catch_up()
            return self._send(method, action, body)
        except (NotFound, Conflict):  # The daemon may have forgotten the session, or lost part of it.
            self._opened = None
            self._catch_up()
            return self._send(method, action, body)

    def _catch_up(self) -> None:
        if self._opened != self.opening:
            self._held = self._transport.request("POST", "/v1/sessions", self.opening)["cursor"]
            self._opened, self._pushed = dict(self.opening), min(self._pushed, self._held)
        length = len(self._history.copies)
        if self.usage and (responses := self._history.responses(self.usage[0])):
            # The daemon gives a usage to the last response in its push, so no later one may share that.
            for batch in self._history.batches(self._pushed, responses[0] + 1 if responses[1:] else length):
                self._push(batch, self.usage[1] if responses[0] in batch else None)
            self.usage = None
        for batch in self._history.batches(self._pushed, length):
            self._push(batch, None)
        if 0 < length < self._held:
            self._push(range(length, length), None)

    def _push(self, batch: range, usage: Json | None) -> None:
        self._held = self._send("POST", "messages", self._push_of(batch, usage))["cursor"]
        self._pushed = batch.stop

    def _push_of(self, batch: range, usage: Json | None) -> Json:
        messages = self._history.copies[batch.start : batch.stop]
        return {"format": self._history.format, "after": batch.start, "messages": messages, "usage": usage}

    def _send(self, method: str, action: str, body: Json | None) -> Any:
        return self._transport.request(method, session_route(self.opening["id"], action), body)
