"""What the daemon says about itself and its sessions."""

import os
from typing import Any

import anyio

from memd import __version__
from memd.core.tokens import estimate
from memd.daemon.engine import Engine
from memd.daemon.session import thresholds_of
from memd.store.memory_file import NAME
from memd.store.sessions import SessionState
from memd.wire import PROTOCOL


def health() -> dict[str, Any]:
    return {"version": __version__, "protocol": PROTOCOL, "pid": os.getpid()}


def status(engine: Engine) -> dict[str, Any]:
    return health() | {
        "socket": str(engine.places.socket),
        "roots": [str(root) for root in engine.watcher.roots],
        "sessions_in_memory": len(engine.sessions.live),
        "tasks": len(anyio.get_running_tasks()),
        "polling": engine.watcher.polling,
        "tokenizer": "estimate" if engine.count is estimate else "cl100k",
        "observe_only": engine.config.compact.observe_only,
        "paused": engine.sessions.pauses.scopes,
        "model": _model(engine),
        "vectors": engine.vectors.state,
        "sessions": [session_report(engine, state) for state in engine.sessions.all()],
    }


def _model(engine: Engine) -> dict[str, Any]:
    caller, settings = engine.caller, engine.config.model
    return {
        "provider": settings.provider,
        "name": settings.name if caller.provider.serves() else None,
        "tokens_today": caller.spend.total(),
        "daily_tokens": caller.ceiling,
        "queued": sum(state.spans_waiting for state in engine.queue.candidates()),
        "running": len(engine.queue.running),
        "breaker_open": caller.backoff.is_open,
        "retry_in": round(caller.backoff.seconds_left),
        "last_error": caller.last_error or None,
    }


def session_report(engine: Engine, state: SessionState) -> dict[str, Any]:
    sessions, thresholds = engine.sessions, thresholds_of(state)
    paused = sessions.paused(state)
    return {
        "id": state.id,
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
        "percent_left": thresholds.percent_left(state.context_tokens),
        "memory_path": str(sessions.folder_of(state.id) / NAME) if state.memory_written else None,
        "memory_written": state.memory_written or None,
        "memory_updates": state.memory_updates,
        "spans_staged": state.spans_staged,
        "spans_waiting": state.spans_waiting,
        "broken_lines": state.broken_lines,
        "compactions": sessions.commits.tally(state.id),
        "paused": paused,
        "ready": bool(state.context_tokens) and not state.behind and not paused,
        "problem": engine.work.failed.get(state.id) or state.problem or None,
    }
