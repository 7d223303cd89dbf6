"""memd in OpenCode: one plugin for the server of either version, and one for the terminal of version 2."""

from pathlib import Path

from memd.hosts.files import folder_from
from memd.hosts.installer import Change, ShimInstaller, Site, bundled, remove, write

_TERMINAL_PLUGIN = Path(__file__).with_name("version2") / "tui.jsx"


def plugins() -> Path:
    return folder_from("XDG_CONFIG_HOME", "~/.config") / "opencode" / "plugins"


class OpenCodeInstaller(ShimInstaller):
    """Version 1 does not look into the terminal plugin's folder."""

    def to_install(self, site: Site) -> list[Change]:
        return super().to_install(site) + write(
            _terminal_folder() / "tui.jsx", bundled(site, _TERMINAL_PLUGIN)
        )

    def to_uninstall(self, site: Site) -> list[Change]:
        return super().to_uninstall(site) + remove(_terminal_folder())


def _terminal_folder() -> Path:
    return plugins() / "memd-tui"
