"""Where memd keeps things. The client and the hooks import this, so it stays light."""

import os
from pathlib import Path
from typing import NamedTuple


class Places(NamedTuple):
    """The paths of one memd installation."""

    config: Path
    socket: Path
    data: Path
    cache: Path

    @classmethod
    def under(cls, home: Path) -> "Places":
        return cls(home / "config.toml", home / "memd.sock", home, home / "cache")

    @classmethod
    def find(cls) -> "Places":
        if home := os.environ.get("MEMD_HOME"):
            return cls.under(Path(home).expanduser().absolute())
        from platformdirs import PlatformDirs

        folders = PlatformDirs("memd")
        # Not the runtime folder: a service, a login shell and an agent's sandbox disagree on where that is.
        socket = folders.user_state_path / "memd.sock"
        config = folders.user_config_path / "config.toml"
        return cls(config, socket, folders.user_data_path, folders.user_cache_path)

    @property
    def pulse(self) -> Path:
        """A second socket, open only while a daemon serves. systemd holds the first through a restart."""
        return self.socket.with_suffix(".up")

    @property
    def database(self) -> Path:
        return self.data / "memd.db"

    @property
    def lock(self) -> Path:
        return self.data / "memd.lock"

    @property
    def gateway(self) -> Path:
        return self.data / "gateway.json"

    @property
    def sessions(self) -> Path:
        return self.data / "sessions"
