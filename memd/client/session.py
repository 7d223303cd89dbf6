"""One conversation of a program's own agent."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from memd.client.history import History, Json, plain
from memd.client.link import Link, Transport
from memd.client.provider import (
    ProviderStrategy,
    counts_the_input,
    is_too_long,
    server_clearing,
    usage_in,
    window_in,
)
from memd.client.request_edits import apply
from memd.core.compaction.thresholds import Thresholds, thresholds_for
from memd.core.errors import Declined, MemdError, TooLarge, Unavailable
from memd.tools import REDUCE, TOOLS

if TYPE_CHECKING:
    from memd.client.fallback import Fallback

log = logging.getLogger(__name__)
T = TypeVar("T")

ToolForm = Literal["anthropic", "openai", "responses"]
Trigger = Literal["proactive", "reactive", "manual"]

RETRIES = 3

_AWAY = (Unavailable, Declined, TooLarge)


class Session:
    """One conversation, made by `Client.session`. Use it from one thread or task at a time."""

    def __init__(
        self,
        transport: Transport,
        id: str,
        *,
        window: int | None = None,
        max_output: int | None = None,
        project: str | None = None,
        overhead: int = 0,
        prune: Mapping[str, Any] | None = None,
        strategy: str | None = None,
        restore: Iterable[str] = (),
        listings: Iterable[str] = (),
        provider: Callable[[list[Any]], Any] | None = None,
        before_compaction: Callable[[Json], str | None] | None = None,
        after_compaction: Callable[[Json], object] | None = None,
    ) -> None:
        self.id = id
        self.state: Json = {}  # The daemon's last answer, without its edits. Empty while it is away.
        self._transport = transport
        self._overhead = overhead
        self._prune = dict(prune or {})
        self._folding = {"strategy": strategy, "restore": list(restore), "listings": list(listings)}
        self._provider = ProviderStrategy(provider) if provider else None
        self._before, self._after = before_compaction, after_compaction
        self._history = History()
        opening = {"id": id, "window": window, "max_output": max_output, "project": project and str(project)}
        self._link = Link(transport, opening, self._history)
        self._edits: list[Json] = []  # The daemon's last list.
        self._fallback: Fallback | None = None
        self._standing_in = False  # The last view was the fallback's.
        self._unsigned = -1  # Thinking up to this message was signed against a request that is gone.
        self._usages: dict[int, Json] = {}  # By the last message that each covers.
        self._counted: dict[int, Json] = {}  # The same, for the daemon's count of its last view.
        self._usage: Json = {}
        self._refusals = 0
        self._refused = False

    def view(self, history: Sequence[Any]) -> list[Any]:
        """The messages to send in place of `history`, which is left as it is."""
        return self._view(history, "reactive" if self._refused else "proactive")

    def wrapup(self, history: Sequence[Any], focus: str | None = None) -> list[Any]:
        """Fold now, and return the view. Raises `Declined` if there is too little to fold."""
        return self._view(history, "manual", focus)

    def record(self, usage: Any) -> None:
        """Report a response's usage. A whole response will do, and so will every event of a stream."""
        if not (counts := usage_in(usage)):
            return
        self._usage, self._refusals = self._usage | counts, 0
        if counts_the_input(self._usage):
            self._usages[len(self._history.given)] = self._usage
            if not self._standing_in:  # The daemon would take it for the size of its own view.
                with suppress(*_AWAY):
                    self._link.report(self._usage)

    def recover(self, error: BaseException) -> bool:
        """Whether to try again. If `error` says that the prompt was too long, the next view is smaller."""
        if not is_too_long(error) or self._refusals >= RETRIES:
            return False
        self._refused, self._refusals = True, self._refusals + 1
        if (window := window_in(error)) and window < self._thresholds.window:
            self._link.opening["window"], self._fallback = window, None
        return True

    def call(self, send: Callable[[list[Any]], T], history: Sequence[Any]) -> T:
        """`view`, `send` and `record` in one, trying again when the prompt is too long."""
        while True:
            messages = self.view(history)
            try:
                reply = send(messages)
            except Exception as error:
                if not self.recover(error):
                    raise
            else:
                self.record(reply)
                return reply

    def tools(self, form: ToolForm = "anthropic") -> list[Json]:
        """memd's tools, as definitions for the Messages, Chat Completions or Responses API."""
        tools: list[Json] = plain(
            [*TOOLS, REDUCE] if self._prune.get("tags", self.state.get("tags")) else TOOLS
        )
        if form == "anthropic":
            return tools
        for tool in tools:
            tool["parameters"] = tool.pop("input_schema")
        if form == "responses":
            return [{"type": "function", **tool, "strict": False} for tool in tools]
        return [{"type": "function", "function": tool} for tool in tools]

    def run_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        """The result of a call to one of `tools`. A failure comes back as text too, for the model to read."""
        if name not in (tool["name"] for tool in (*TOOLS, REDUCE)):
            raise MemdError(f"{name!r} is not one of memd's tools.")
        try:
            return str(self._link.request("POST", f"tools/{name}", plain(arguments))["text"])
        except MemdError as error:
            return str(error)

    def server_clearing(self, keep: int = 5, exclude: Iterable[str] = ()) -> Json:
        """Arguments for Anthropic's `beta.messages` that have the server clear old tool results."""
        return server_clearing(self._thresholds.fold * 4 // 5, keep, exclude)

    def status(self) -> Json:
        return dict(self._link.request("GET"))

    def compact(self, **options: Any) -> Json:
        """A compaction, for the caller to apply or look at. Views are not changed by it."""
        return dict(self._link.request("POST", "compact", options))

    def memory(self) -> str:
        return str(self._link.request("GET", "memory")["text"])

    def expand(self, ref: str, page: int = 1) -> Json:
        return dict(self._link.request("POST", "expand", {"ref": ref, "page": page}))

    def augment(self, prompt: str) -> str:
        """`prompt`, followed by what a search for it finds."""
        return str(self._link.request("POST", "augment", {"prompt": prompt})["prompt"])

    def search(self, query: str, limit: int = 10) -> list[Json]:
        body = {"query": query, "session": self.status()["id"], "limit": limit}
        return list(self._transport.request("POST", "/v1/search", body)["hits"])

    @property
    def _thresholds(self) -> Thresholds:
        return thresholds_for(self._link.opening["window"] or 0, self._link.opening["max_output"] or 0)

    def _view(self, history: Sequence[Any], trigger: Trigger, focus: str | None = None) -> list[Any]:
        if not history:
            return []
        self._take(history)
        self._refused, self._usage, self.state = False, {}, {}
        try:
            edits = self._from_daemon(trigger, focus)
        except _AWAY as error:
            if trigger == "manual":
                raise
            if not self._fallback:
                log.warning("Session %s goes on without the daemon: %s", self.id, error)
            edits = self._from_fallback(trigger)
        thinking = {"op": "remove", "part": "thinking", "message": self._unsigned}
        messages = self._history.show(apply(self._history, [*edits, thinking]))
        if self._provider and self.state:
            self._provider.note(len(self._history.given), messages, self.state["used"], self._thresholds)
        if self._after and self.state.get("action") == "fold":
            self._after(self.state)
        return messages

    def _take(self, history: Sequence[Any]) -> None:
        length = len(self._history.given)
        standing = self._history.update(history)
        if standing == length:
            return
        self._link.rewind(standing)
        self._edits, self._fallback, self._unsigned = [], None, min(self._unsigned, standing - 1)
        self._usages, self._counted = {}, {}
        if self._provider:
            self._provider.rewind(standing)

    def _from_daemon(self, trigger: Trigger, focus: str | None) -> list[Json]:
        overhead = self._overhead + self._history.preamble_tokens
        body = {
            "trigger": trigger,
            "focus": focus,
            "prune": self._prune,
            "overhead": overhead,
        } | self._folding
        answer = self._link.request("POST", "view", body | {"announce": bool(self._before)})
        if self._before and answer["action"] == "due":
            del answer["edits"]
            wanted = self._before(answer)
            focus = focus or (wanted if isinstance(wanted, str) else None)
            answer = self._link.request("POST", "view", body | {"focus": focus})
        self._edits, self.state = list(answer.pop("edits")), answer
        if answer["breaker_open"]:
            raise Declined("Its automatic compactions keep failing.")
        last = len(self._history.given) - 1
        if self._standing_in or answer["action"] == "fold":
            self._unsigned = last
        self._fallback, self._standing_in = None, False
        self._counted = {last: {"input_tokens": answer["used"]}}
        if self._provider and answer["action"] == "fold":
            self._provider.fold(self._history, self._thresholds)
        if self._provider and self._provider.prefix:
            self._edits.append(self._provider.prefix)
        return self._edits

    def _from_fallback(self, trigger: Trigger) -> list[Json]:
        from memd.client.fallback import Fallback

        overhead = self._overhead + self._history.preamble_tokens
        self._fallback = self._fallback or Fallback(self._thresholds, overhead)
        edits = self._fallback.edits(self._history, self._counted | self._usages, trigger)
        self._standing_in = edits is not None
        return self._edits if edits is None else edits
