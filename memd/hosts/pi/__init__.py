"""pi."""

from pathlib import Path

from memd.hosts.files import folder_from
from memd.hosts.pi.reader import recognise
from memd.hosts.source import Host


def agent_folder() -> Path:
    return folder_from("PI_CODING_AGENT_DIR", "~/.pi/agent")


def _roots() -> list[Path]:
    return [folder_from("PI_CODING_AGENT_SESSION_DIR", agent_folder() / "sessions")]


HOST = Host(_roots, recognise)
