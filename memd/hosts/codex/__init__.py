"""Codex."""

from pathlib import Path

from memd.hosts.codex.forks import open_fork
from memd.hosts.codex.reader import recognise
from memd.hosts.files import folder_from
from memd.hosts.source import Host


def _roots() -> list[Path]:
    return [folder_from("CODEX_HOME", "~/.codex") / "sessions"]


HOST = Host(_roots, recognise, open=open_fork)
