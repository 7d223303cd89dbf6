"""Claude Code."""

from pathlib import Path

from memd.hosts.claude_code.reader import recognise
from memd.hosts.files import folder_from
from memd.hosts.source import Host


def _roots() -> list[Path]:
    return [folder_from("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"]


HOST = Host(_roots, recognise)
