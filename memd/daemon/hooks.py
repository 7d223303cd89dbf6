"""Answering `memd-hook`: the briefing, hints, and memory after a host's own compaction."""

import time
from dataclasses import dataclass

from memd.core.compaction.compact import notice
from memd.core.text.marker import as_context
from memd.daemon.compaction import Compactor
from memd.daemon.projects.briefing import Briefings
from memd.daemon.search.hints import Hints
from memd.daemon.sessions.access import Access, Need
from memd.daemon.sessions.watcher import Watcher
from memd.hosts.adapter import CompactRequest
from memd.hosts.command_hooks import Event, HookStyle
from memd.store.commits import CommitLog, Outcome

_ADDED_TOKENS = (4_000, 2_400, 1_600, 800)  # Tried in turn until the text fits.
# The hook does not say who wrote the summary, so the log has to: a served one is moments old.
_SERVED_SECONDS = 10
_NATIVE_SECONDS = 600


@dataclass(frozen=True)
class Hooks:
    """Says what a command hook is to print."""

    access: Access
    watcher: Watcher
    compactor: Compactor
    commits: CommitLog
    briefings: Briefings
    hints: Hints

    async def answer(self, event: Event, style: HookStyle) -> object:
        if event.source == "compact":
            return await self._after_compaction(event, style)
        if event.hook_event_name == "UserPromptSubmit":
            # At the first prompt there may be no transcript yet. That is refused, and nothing is printed.
            id = self.watcher.follow(event.transcript_path).id
            return event.answer(await self.hints.at_prompt(id, event.prompt))
        is_new = event.hook_event_name == "SessionStart" and event.source in ("startup", "clear")
        return event.answer(self.briefings.at_start(event.cwd, event.session_id) if is_new else "")

    async def _after_compaction(self, event: Event, style: HookStyle) -> object:
        state = self.watcher.follow(style.transcript_of(event))
        last = self.commits.last(state.id)
        age = time.time() - last.time if last else _NATIVE_SECONDS
        if last and last.compaction and last.outcome is not Outcome.OBSERVED and age < _SERVED_SECONDS:
            return event.answer(notice=notice(last.compaction, last.milliseconds) * style.shows_notices)

        refused = last and last.outcome in (Outcome.DECLINED, Outcome.OBSERVED) and age < _NATIVE_SECONDS
        is_news = last and refused and self.commits.tally(state.id).reasons.get(last.reason) == 1
        told = f"memd stepped aside: {last.reason}" if last and is_news and style.shows_notices else ""
        if not self.access.allows(Need.FOLLOW, state):
            return event.answer(notice=told)
        if not self.access.allows(Need.SERVE, state):
            request = CompactRequest(
                tail_tokens=0, strategy="collapse"
            )  # Logged for `memd show`, and declined.
            return {} if refused else await self.compactor.serve(state.id, request)
        if not refused:
            self.commits.note_added(state.id)
        return event.answer(await self._memory(state.id, style.most_characters), told)

    async def _memory(self, id: str, most_characters: int | None) -> str:
        for tokens in _ADDED_TOKENS:
            request = CompactRequest(summary_tokens=tokens, tail_tokens=0, strategy="collapse", preview=True)
            summary = (await self.compactor.serve(id, request)).summary
            text = as_context(summary.partition("\n")[2])  # Without its stamp, since it replaces nothing.
            if not most_characters or len(text) <= most_characters:
                break
        return text
