"""The command hooks of Claude Code and Codex, which take the same events and give the same answers."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from memd.hosts.installer import Site

EVENTS = ("SessionStart", "UserPromptSubmit")


class Event(Struct, frozen=True):
    """What a hook is given."""

    hook_event_name: str
    session_id: str = ""
    transcript_path: str | None = None
    agent_id: str = ""  # In a subagent.
    cwd: str = ""
    source: str = ""  # Why the session starts: "startup", "resume", "clear", "fork" or "compact".
    prompt: str = ""

    def answer(self, context: str = "", notice: str = "") -> dict[str, Any]:
        """What a hook prints to have `context` shown to the model, and `notice` to the person."""
        output = {"hookEventName": self.hook_event_name, "additionalContext": context}
        parts = {"hookSpecificOutput": context and output, "systemMessage": notice}
        return {name: part for name, part in parts.items() if part}

    def withhold(self, notice: str) -> dict[str, Any]:
        """What a hook prints to keep the prompt from the model, and show the person `notice` instead."""
        return {"decision": "block", "reason": notice}


@dataclass(frozen=True)
class HookStyle:
    """How one host's command hooks differ from another's."""

    transcript_of: Callable[[Event], str | None] = lambda event: event.transcript_path
    most_characters: int | None = None  # Of the context that a hook may add.
    shows_notices: bool = False  # Whether the hook is the only way to tell the person about a compaction.


def hook_command(site: Site, host: str, tell: bool) -> str:
    """With `tell`, the hook is what tells the person when the daemon is away."""
    command = [str(site.programs / "memd-hook"), host, str(site.places.socket), *["--tell"] * tell]
    return f"{shlex.join(command)} 2>/dev/null || true"  # Quiet once the package has been removed.
