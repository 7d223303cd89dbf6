"""Codex."""

from pathlib import Path

from memd.hosts.codex.adapter import CodexAdapter
from memd.hosts.codex.forks import open_fork
from memd.hosts.codex.installer import SIZE_SETTING, CodexInstaller, home
from memd.hosts.codex.reader import recognise
from memd.hosts.command_hooks import HookStyle
from memd.hosts.source import Host


def _roots() -> list[Path]:
    return [home() / "sessions"]


_HOOKS = HookStyle(shows_notices=True)
HOST = Host(
    "codex",
    _roots,
    recognise,
    open=open_fork,
    installer=CodexInstaller(),
    size_setting=SIZE_SETTING,
    adapter=CodexAdapter,
    hooks=_HOOKS,
)
