"""The gateway's side requests: a thread's last request once more, with the daemon's message after it."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID

import anyio
import httpx2

from memd.core.errors import MemdError
from memd.core.handover.replies import answer_in
from memd.hosts.codex.installer import home
from memd.hosts.decoding import mapping
from memd.hosts.installer import read
from memd.hosts.source import Json
from memd.wire import Wire, session_route

_WRITTEN_SECONDS = 0.3  # The rollout lags behind a response.
_LONGEST_SECONDS = 300
_COMPACTS_AT = 0.9  # Of the window, unless Codex is told to do so sooner.
_ENDINGS = ("response.completed", "response.incomplete")


@dataclass(frozen=True)
class SideRequests:
    """Offers the daemon a side request after each response. Unless `provider = "host"`, it wants none."""

    client: httpx2.AsyncClient
    wire: Wire
    newest: dict[UUID, httpx2.Request] = field(default_factory=dict)  # For the threads that are being served.

    async def offer(self, thread: UUID, sent: httpx2.Request) -> None:
        """`sent` has just been answered, so the provider has it in its cache."""
        is_served, self.newest[thread] = thread in self.newest, sent
        if is_served:
            return
        try:
            await anyio.sleep(_WRITTEN_SECONDS)
            with suppress(MemdError, OSError, ValueError):
                session, job = await anyio.to_thread.run_sync(self._next_job, thread)
                if job:
                    answer = await self._ask(self.newest[thread], job["prompt"])
                    route = session_route(session, f"jobs/{job['job']}")
                    await anyio.to_thread.run_sync(self.wire.request, "POST", route, answer)
        finally:
            del self.newest[thread]

    def _next_job(self, thread: UUID) -> tuple[str, dict[str, Any]]:
        if not (rollout := rollout_of(thread)):
            return "", {}
        session = self.wire.post("/v1/sessions", transcript=str(rollout))
        if session["threshold"] != (threshold := _threshold(session["window"])):
            self.wire.post("/v1/sessions", transcript=str(rollout), threshold=threshold)
        route = session_route(session["id"], "jobs/next")
        return session["id"], self.wire.post(route, side_request=True, standalone=False)

    async def _ask(self, sent: httpx2.Request, prompt: str) -> Json:
        headers = [(name, value) for name, value in sent.headers.raw if name.lower() != b"content-length"]
        message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]}
        try:
            body = json.loads(sent.content)
            body["input"].append(message)
            content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
            request = httpx2.Request("POST", sent.url, headers=headers, content=content)
            request.extensions = sent.extensions
            with anyio.fail_after(_LONGEST_SECONDS):
                response = await self.client.send(request)
            if response.is_error:
                return {"error": str(response.status_code)}
            return _answer(list(_events(response.text)))
        except (httpx2.HTTPError, TimeoutError, ValueError, LookupError, TypeError) as error:
            return {"error": type(error).__name__}


def rollout_of(thread: UUID) -> Path | None:
    """A thread goes on in a new file after a revert."""
    rollouts = home().glob(f"sessions/*/*/*/*{thread}*.jsonl")
    return max(rollouts, key=lambda file: file.stat().st_mtime, default=None)


def _threshold(window: int) -> int:
    settings = tomllib.loads(read(home() / "config.toml") or "")
    usual, limit = round(window * _COMPACTS_AT), settings.get("model_auto_compact_token_limit")
    return min(usual, limit) if isinstance(limit, int) else usual


def _events(stream: str) -> Iterator[Json]:
    for line in stream.split("\n"):
        if line.startswith("data:") and "{" in line:
            yield mapping(json.loads(line.removeprefix("data:")))


def _answer(events: list[Json]) -> Json:
    """Some providers leave the items out of the event that ends a response."""
    ending = next((event for event in events if event.get("type") in _ENDINGS), None)
    if not ending:
        return {"error": " ".join(str(mapping(event.get("response")).get("error")) for event in events[-1:])}
    output = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return answer_in({**mapping(ending["response"]), "output": output})
