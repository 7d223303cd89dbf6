"""What the daemon says about itself and its sessions."""

import os
from dataclasses import dataclass
from typing import Any, Literal

import anyio
from msgspec.structs import asdict

from memd import __version__
from memd.config import Config
from memd.core.compaction.working_size import USUAL, together
from memd.core.text.tokens import Count, estimate
from memd.daemon.search.vectors import Vectors
from memd.daemon.sessions.access import Access, Need
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.registry import Sessions
from memd.daemon.sessions.session import makes_side_requests, thresholds_of
from memd.daemon.sessions.watcher import Watcher
from memd.daemon.summariser.jobs import Queue
from memd.daemon.summariser.spend import MeteredModel
from memd.places import Places
from memd.store.commits import CommitLog
from memd.store.memory_file import NAME
from memd.store.sessions import SessionState
from memd.store.tables import Pauses
from memd.wire import PROTOCOL


@dataclass(frozen=True)
class Status:
    """Gathers the figures that `memd status` shows. It loads no session."""

    config: Config
    places: Places
    count: Count
    access: Access
    pauses: Pauses
    commits: CommitLog
    sessions: Sessions
    refresher: Refresher
    watcher: Watcher
    model: MeteredModel
    queue: Queue
    vectors: Vectors
    started_from: dict[str, str]

    def health(self) -> dict[str, Any]:
        return {"version": __version__, "protocol": PROTOCOL, "pid": os.getpid(), **self.started_from}

    def of_daemon(self) -> dict[str, Any]:
        return self.health() | {
            "socket": str(self.places.socket),
            "roots": [str(root) for root in self.watcher.roots],
            "sessions_in_memory": len(self.sessions.live),
            "tasks": len(anyio.get_running_tasks()),
            "polling": self.watcher.polling,
            "tokenizer": "estimate" if self.count is estimate else "cl100k",
            "observe_only": self.config.compact.observe_only,
            "working_tokens": self.config.compact.working_tokens or None,
            "saving": self._saving(),
            "paused": self.pauses.scopes,
            "model": self._of_model(),
            "vectors": self.vectors.state,
            "sessions": [self.of_session(state) for state in self.sessions.all()],
        }

    def _saving(self) -> dict[str, Any] | None:
        """Over the sessions that a working size would have changed."""
        size = self.config.compact.working_tokens or USUAL
        savings = [
            one for state in self.sessions.all() if (one := state.saving) and one.working_tokens == size
        ]
        return {"sessions": len(savings), **asdict(together(savings))} if savings else None

    def _of_model(self) -> dict[str, Any]:
        model, settings = self.model, self.config.model
        return {
            "provider": settings.provider,
            "name": settings.name if model.provider.serves() else None,
            "tokens_today": model.spend.total(),
            "daily_tokens": model.ceiling,
            "queued": sum(state.spans_waiting for state in self.queue.candidates()),
            "running": len(self.queue.running),
            "breaker_open": model.backoff.is_open,
            "retry_in": round(model.backoff.seconds_left),
            "last_error": model.last_error or None,
        }

    def of_session(self, state: SessionState) -> dict[str, Any]:
        thresholds, paused = thresholds_of(state), not self.access.allows(Need.FOLLOW, state)
        return {
            "id": state.id,
            "short_id": state.short_id,
            "title": state.title,
            "host": state.host,
            "project": state.project,
            "repository": state.repository,
            "parent": state.parent or None,
            "transcript": state.transcript or None,
            "cursor": None if state.transcript else state.messages,
            "last_used": state.last_used,
            "context_tokens": state.context_tokens,
            "window": thresholds.window,
            "threshold": thresholds.threshold,
            "saving": state.saving and asdict(state.saving),
            "percent_left": thresholds.percent_left(state.context_tokens),
            "memory_path": str(self.sessions.folder_of(state.id) / NAME) if state.memory_written else None,
            "memory_written": state.memory_written or None,
            "memory_notice": state.memory_notice or None,
            "memory_updates": state.memory_updates,
            "spans_staged": state.spans_staged,
            "spans_waiting": state.spans_waiting,
            "handover": self._handover_writer(state),
            "handover_written": state.handover_written or None,
            "broken_lines": state.broken_lines,
            "compactions": self.commits.tally(state.id),
            "paused": paused,
            "ready": bool(state.context_tokens) and not state.behind and not paused,
            "problem": self.refresher.failed.get(state.id) or state.problem or state.memory_problem or None,
        }

    def _handover_writer(self, state: SessionState) -> Literal["side request", "standalone"] | None:
        """How the session's hand-overs are asked for, if it gets any."""
        provider = self.config.model.provider
        if self.model.provider.excludes(state.project, state.repository):
            return None
        if makes_side_requests(state, provider):
            return "side request"
        if provider == "host":  # It needs a shim that lends the client's login.
            return "standalone" if state.handover_tries.spent else None
        return None if provider == "none" else "standalone"
