"""One folder per agent client: its reader, installer, shim and adapter. This is their registry."""

from pathlib import Path

from memd.core.errors import MemdError
from memd.hosts import claude_code, codex, opencode, pi
from memd.hosts.files import opened
from memd.hosts.json_lines import JsonLines
from memd.hosts.source import Json, Reader, Source

HOSTS = [
    claude_code.HOST,
    codex.HOST,
    opencode.HOST,
    pi.HOST,
]

_START_BYTES = 4096
_UNREADABLE = {
    (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff", b'{\0"', b'\0{\0"'): "UTF-16 or UTF-32; save it as UTF-8",
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"): "compressed; unpack it first",
}


def open_source(path: Path, cursor: bytes = b"", session: str = "") -> Source:
    """Detect the host from the content. `session` picks one out of a file that holds many."""
    start = _start_of(path)
    for host in HOSTS:
        if source := host.open(start, path, cursor, session):
            return source
    for signatures, cause in _UNREADABLE.items():
        if start.startswith(signatures):
            raise MemdError(f"{path} is {cause}.")
    return JsonLines(path, cursor, _recognise)


def active_sessions(path: Path, since: float) -> list[str]:
    """The values of `session` that are worth opening after `path` has changed."""
    start = _start_of(path)
    found = (host.sessions(start, path, since) for host in HOSTS)
    return next((sessions for sessions in found if sessions is not None), [""])


def default_roots() -> list[Path]:
    return [root for host in HOSTS for root in host.roots()]


def looks_like_source(path: Path) -> Path | None:
    """The source that a changed file belongs to, judged by its name alone."""
    if path.parent.name == "tool-results":  # A tool's output can be in any format, a transcript's too.
        return None
    return next((source for host in HOSTS if (source := host.source_of(path))), None)


def _start_of(path: Path) -> bytes:
    with opened(path) as file:
        return file.read(_START_BYTES)


def _recognise(row: Json, path: Path) -> Reader | None:
    return next((reader for host in HOSTS if (reader := host.recognise(row, path))), None)
