"""OpenCode."""

from pathlib import Path

from memd.hosts.files import folder_from
from memd.hosts.opencode import database, export
from memd.hosts.opencode.following import Following
from memd.hosts.shim import ShimInstaller
from memd.hosts.source import Host, Source


def _roots() -> list[Path]:
    data = folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"
    return [(data / folder_from("OPENCODE_DB", "opencode.db")).parent]


def _source_of(path: Path) -> Path | None:
    if path.suffix == ".db-wal":  # Where each write lands first.
        return path.with_suffix(".db")
    return path if path.suffix in (".db", ".json") else None


def _open(start: bytes, path: Path, cursor: bytes, session: str) -> Source | None:
    if start.startswith(database.SIGNATURE):
        return Following(database.Database(path, session), cursor)
    return Following(export.Export(path), cursor) if export.OPENING.match(start) else None


def _sessions(start: bytes, path: Path, since: float) -> list[str] | None:
    return database.changed_since(path, since) if start.startswith(database.SIGNATURE) else None


_INSTALLER = ShimInstaller(
    name="opencode",
    program="opencode",
    source=Path(__file__).with_name("plugin.js"),
    target=lambda: folder_from("XDG_CONFIG_HOME", "~/.config") / "opencode" / "plugins" / "memd.js",
    why="A plugin shapes each request and answers as the model that OpenCode compacts with.",
)

HOST = Host(_roots, source_of=_source_of, open=_open, sessions=_sessions, installer=_INSTALLER)
