"""The command hooks of Claude Code and Codex, which take the same events and give the same answers."""

import shlex

from msgspec import Struct

from memd.hosts.installer import Site
from memd.hosts.source import Json

EVENTS = ("SessionStart", "UserPromptSubmit")


class Event(Struct, frozen=True):
    hook_event_name: str
    session_id: str = ""
    transcript_path: str | None = None
    agent_id: str = ""  # In a subagent, where Claude Code still gives the parent's transcript.
    cwd: str = ""
    source: str = ""  # Why the session starts: "startup", "resume", "clear", "fork" or "compact".
    prompt: str = ""

    def answer(self, context: str = "", notice: str = "") -> Json:
        """What a hook prints to have `context` shown to the model, and `notice` to the person."""
        output = {"hookEventName": self.hook_event_name, "additionalContext": context}
        parts = {"hookSpecificOutput": context and output, "systemMessage": notice}
        return {name: part for name, part in parts.items() if part}


def hook_command(site: Site, host: str, tell: bool) -> str:
    """With `tell`, the hook is what tells the person when the daemon is away."""
    return shlex.join([str(site.programs / "memd-hook"), host, str(site.places.socket), *["--tell"] * tell])
