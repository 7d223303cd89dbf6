"""Answering `memd-hook`: the briefing, hints, and what follows a compaction."""

import re
import time
from dataclasses import dataclass

from memd.core.compaction.compact import notice
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind, Origin
from memd.core.text.marker import as_context, compaction_id_in
from memd.daemon.compaction import Compactor
from memd.daemon.projects.briefing import Briefings
from memd.daemon.search.hints import Hints
from memd.daemon.sessions.access import Access, Need
from memd.daemon.sessions.refresh import Refresher
from memd.daemon.sessions.watcher import Watcher
from memd.daemon.slash_command import SlashCommand, Typed
from memd.hosts.adapter import CompactRequest
from memd.hosts.command_hooks import Event, HookStyle
from memd.store.commits import CommitLog, Logged, Outcome

_ADDED_TOKENS = (4_000, 2_400, 1_600, 800)  # Tried in turn until the text fits.
_NATIVE_SECONDS = 600  # A refusal that is older was not about the compaction that has just ended.
_COMMAND = re.compile(r"\s*\$memd(?:\s(.*))?", re.DOTALL)  # `/memd`, for a client that takes no commands.


@dataclass(frozen=True)
class Hooks:
    """Says what a command hook is to print."""

    access: Access
    watcher: Watcher
    refresher: Refresher
    compactor: Compactor
    commits: CommitLog
    briefings: Briefings
    hints: Hints
    slash_command: SlashCommand

    async def answer(self, event: Event, style: HookStyle) -> object:
        if event.source == "compact":
            return await self._after_compaction(event, style)
        if event.hook_event_name == "UserPromptSubmit":
            return await self._at_prompt(event, style)
        is_new = event.hook_event_name == "SessionStart" and event.source in ("startup", "clear")
        return event.answer(await self.briefings.at_start(event.cwd, event.session_id) if is_new else "")

    async def _at_prompt(self, event: Event, style: HookStyle) -> object:
        if command := _COMMAND.fullmatch(event.prompt):
            typed = Typed(
                words=command[1] or "",
                project=event.cwd,
                transcript=event.transcript_path,
                most_characters=style.most_characters,
            )
            shown = await self.slash_command.answer(typed, "$memd")
            return (
                event.answer(shown.for_agent, shown.text) if shown.for_agent else event.withhold(shown.text)
            )
        # At the first prompt there may be no transcript yet. That is refused, and nothing is printed.
        id = self.watcher.follow(event.transcript_path).id
        return event.answer(await self.hints.at_prompt(id, event.prompt))

    async def _after_compaction(self, event: Event, style: HookStyle) -> object:
        async with self.refresher.fresh(
            self.watcher.follow(style.transcript_of(event)).id, hurry=True
        ) as session:
            state, last = session.state, self.commits.last(session.id)
            was_served = last is not None and _was_just_served(last, session.conversation)
        briefing = self.briefings.after_compaction(state)
        if was_served and last and last.compaction:
            return event.answer(briefing, notice(last.compaction, last.milliseconds) * style.shows_notices)

        is_recent = last and time.time() - last.time < _NATIVE_SECONDS
        refused = last and is_recent and last.outcome in (Outcome.DECLINED, Outcome.OBSERVED)
        is_news = last and refused and self.commits.tally(state.id).reasons.get(last.reason) == 1
        told = f"memd stepped aside: {last.reason}" if last and is_news and style.shows_notices else ""
        if not self.access.allows(Need.FOLLOW, state):
            return event.answer(notice=told)
        if not self.access.allows(Need.SERVE, state):
            # This is logged for `memd show`, and then declined.
            request = CompactRequest(tail_tokens=0, strategy="collapse")
            return {} if refused else await self.compactor.serve(state.id, request)
        if not refused:
            self.commits.note_added(state.id)
        return event.answer(await self._with_memory(briefing, state.id, style.most_characters), told)

    async def _with_memory(self, briefing: str, id: str, most_characters: int | None) -> str:
        for tokens in _ADDED_TOKENS:
            request = CompactRequest(summary_tokens=tokens, tail_tokens=0, strategy="collapse", preview=True)
            summary = (await self.compactor.serve(id, request)).summary
            memory = as_context(summary.partition("\n")[2])  # Without its stamp, since it replaces nothing.
            text = f"{briefing}\n\n{memory}".lstrip()
            if not most_characters or len(text) <= most_characters:
                break
        return text


def _was_just_served(last: Logged, conversation: Conversation) -> bool:
    """Whether the compaction that has just ended is the one that memd last made. The hook does not say.

    Its age cannot tell, since Codex runs the hook only at the next prompt. But any other compaction would
    follow more of the agent's work, or would itself show in the transcript.
    """
    held = conversation.entries[max(conversation.rounds.floor - 1, 0) :]
    return last.outcome in (Outcome.SERVED, Outcome.COMMITTED) and not any(
        entry.origin is Origin.ASSISTANT or (entry.kind is Kind.SUMMARY and not compaction_id_in(entry.text))
        for entry in held
        if entry.time > last.time
    )
