"""Codex."""

from pathlib import Path

from memd.hosts.codex.forks import open_fork
from memd.hosts.codex.installer import CodexInstaller, home
from memd.hosts.codex.reader import recognise
from memd.hosts.source import Host


def _roots() -> list[Path]:
    return [home() / "sessions"]


HOST = Host(_roots, recognise, open=open_fork, installer=CodexInstaller())
