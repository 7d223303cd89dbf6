"""Codex."""

from pathlib import Path

from memd.hosts.codex.adapter import CodexAdapter
from memd.hosts.codex.forks import cursor_after, open_fork, parent_of
from memd.hosts.codex.installer import SIZE_SETTING, CodexInstaller, home
from memd.hosts.codex.reader import recognise
from memd.hosts.command_hooks import HookStyle
from memd.hosts.source import Forks, Host


def _roots() -> list[Path]:
    return [home() / "sessions"]


_HOOKS = HookStyle(shows_notices=True)
HOST = Host(
    "codex",
    _roots,
    recognise,
    open=open_fork,
    forks=Forks(parent_of, cursor_after),
    installer=CodexInstaller(),
    size_setting=SIZE_SETTING,
    adapter=CodexAdapter,
    hooks=_HOOKS,
)
