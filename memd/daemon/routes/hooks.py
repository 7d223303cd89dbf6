"""Answering `memd-hook`: project memory, hints, and memory after a client's own compaction."""

import time

from memd.core.errors import NotFound
from memd.core.marker import as_context
from memd.daemon.api import Call, Route
from memd.daemon.compacting import CompactRequest, compact, notice
from memd.daemon.engine import Engine, canonical
from memd.daemon.routes.projects import offer_at_start
from memd.daemon.routes.recall import offer_at_prompt
from memd.hosts.command_hooks import Event

# Claude Code cuts a hook's text to a preview above 10,000 characters. Codex is told not to.
_MOST_CHARACTERS = {"claude-code": 10_000}
_ADDED_TOKENS = (4_000, 2_400, 1_600, 800)  # Tried in turn until the text fits.
_ADDED = "The client compacted by itself, and memd added its memory afterwards."
# The hook does not say who wrote the summary, so the log has to: a served one is moments old.
_SERVED_SECONDS = 10
_NATIVE_SECONDS = 600


async def hook(call: Call) -> object:
    event, engine = await call.body(Event), call.engine
    if event.source == "compact":
        return await _after_compaction(engine, call.request.path_params["host"], event)
    if event.hook_event_name == "UserPromptSubmit":
        # At the first prompt there may be no transcript yet. That is refused, and the hook prints nothing.
        return event.answer(await offer_at_prompt(call, follow(engine, event.transcript_path), event.prompt))
    is_new = event.hook_event_name == "SessionStart" and event.source in ("startup", "clear")
    return event.answer(offer_at_start(call, event.cwd, event.session_id) if is_new else "")


def follow(engine: Engine, transcript: str | None) -> str:
    """The id of the session in a transcript, which is followed from now on."""
    if not transcript or not transcript.startswith("/"):
        raise NotFound("This session keeps no transcript.")
    path = canonical(transcript)
    state = engine.sessions.for_transcript(path)
    engine.watcher.register(path)
    return state.id


async def _after_compaction(engine: Engine, host: str, event: Event) -> object:
    """Claude Code's mod does its own telling. Codex's gateway has no way to, so the hook does it."""
    transcript = event.transcript_path
    if transcript and event.agent_id and host == "claude-code":
        transcript = f"{transcript.removesuffix('.jsonl')}/subagents/agent-{event.agent_id}.jsonl"
    id, commits = follow(engine, transcript), engine.sessions.commits
    last = commits.last(id)
    age = time.time() - last.time if last and last.reason != _ADDED else _NATIVE_SECONDS
    if last and last.compaction and last.outcome != "observed" and age < _SERVED_SECONDS:
        return event.answer(notice=notice(last.compaction, last.milliseconds) if host == "codex" else "")
    asked = last if last and last.outcome in ("declined", "observed") and age < _NATIVE_SECONDS else None
    is_news = asked and host == "codex" and commits.tally(id).reasons.get(asked.reason) == 1
    told = f"memd stepped aside: {asked.reason}" if asked and is_news else ""
    if engine.sessions.paused(engine.sessions.find(id)):
        return event.answer(notice=told)
    if engine.config.compact.observe_only:
        # Logs what memd would have served, for `memd show`, and then declines.
        return {} if asked else await compact(engine, id, CompactRequest(tail_tokens=0, strategy="collapse"))
    if not asked:
        commits.decline(id, _ADDED)
    return event.answer(await _memory(engine, id, _MOST_CHARACTERS.get(host)), told)


async def _memory(engine: Engine, id: str, most_characters: int | None) -> str:
    for tokens in _ADDED_TOKENS:
        request = CompactRequest(summary_tokens=tokens, tail_tokens=0, strategy="collapse", preview=True)
        summary = (await compact(engine, id, request))["summary"]
        text = as_context(summary.partition("\n")[2])  # Without its stamp: this commits no plan.
        if not most_characters or len(text) <= most_characters:
            break
    return text


ROUTES: list[Route] = [
    ("POST", "/v1/hooks/{host}", hook),
]
