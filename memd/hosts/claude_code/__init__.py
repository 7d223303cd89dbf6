"""Claude Code."""

from pathlib import Path

from memd.hosts.claude_code.adapter import ClaudeCodeAdapter
from memd.hosts.claude_code.installer import SIZE_SETTING, ClaudeCodeInstaller, config_folder
from memd.hosts.claude_code.reader import recognise
from memd.hosts.command_hooks import Event, HookStyle
from memd.hosts.source import Host


def _roots() -> list[Path]:
    return [config_folder() / "projects"]


def _transcript_of(event: Event) -> str | None:
    """In a subagent, Claude Code still gives the parent's transcript."""
    if event.transcript_path and event.agent_id:
        return f"{event.transcript_path.removesuffix('.jsonl')}/subagents/agent-{event.agent_id}.jsonl"
    return event.transcript_path


_HOOKS = HookStyle(_transcript_of, most_characters=10_000)  # Longer text is cut to a preview.
HOST = Host(
    "claude-code",
    _roots,
    recognise,
    installer=ClaudeCodeInstaller(),
    size_setting=SIZE_SETTING,
    adapter=ClaudeCodeAdapter,
    hooks=_HOOKS,
)
