"""A fork is a new file that names its parent in its first line, and then repeats rows of the parent's."""

from os.path import realpath
from pathlib import Path

from memd.hosts.decoding import string
from memd.hosts.json_lines import JsonLines, first_row
from memd.hosts.pi.reader import recognise


def parent_of(path: Path) -> Path | None:
    named = string(first_row(path).get("parentSession"))
    return Path(realpath(named)) if named.startswith("/") and "\0" not in named else None


def cursor_after(path: Path, parent: Path, cursor: bytes) -> bytes | None:
    fork = JsonLines(path, b"", recognise)
    return fork.cursor if fork.skip_copy_of(JsonLines(parent, cursor, recognise)) else None
