"""Claude Code."""

from pathlib import Path

from memd.hosts.claude_code.installer import ClaudeCodeInstaller, config_folder
from memd.hosts.claude_code.reader import recognise
from memd.hosts.source import Host


def _roots() -> list[Path]:
    return [config_folder() / "projects"]


HOST = Host(_roots, recognise, installer=ClaudeCodeInstaller())
