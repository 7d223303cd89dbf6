"""One spelling for each file, on whichever system the agent runs."""

import posixpath
import re

_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_MOUNTED_DRIVE = re.compile(r"^/([A-Za-z])/")  # As Git Bash spells it.
_TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/tmp|var/folders)/|.*/AppData/Local/Temp/")


def is_windows(path: str) -> bool:
    return bool(_DRIVE.match(path)) or path.startswith(("\\\\", "//"))


def resolved(path: str, folder: str = "") -> str:
    """`path` as seen from `folder`. A Windows path gets forward slashes and a capital drive letter."""
    if is_windows(path) or is_windows(folder):
        path, folder = _MOUNTED_DRIVE.sub(r"\1:/", path.replace("\\", "/")), folder.replace("\\", "/")
    if not (path.startswith("~") or _DRIVE.match(path)):
        path = posixpath.join(folder, path)
    if _DRIVE.match(path):
        path = path[0].upper() + path[1:]
    return posixpath.normpath(path) if path else ""


def is_within(path: str, folder: str) -> bool:
    """Both are resolved. With no folder known, a relative path is within it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/") if folder else not path.startswith(("/", ".."))


def relative(path: str, folder: str) -> str:
    """A resolved path, without `folder` if it lies in it."""
    return path.removeprefix(f"{resolved(folder)}/") if folder else path


def is_scratch(path: str, folder: str) -> bool:
    """Whether a file is among the system's temporary ones, and no part of the work in `folder`."""
    return bool(_TEMPORARY.match(path)) and not is_within(path, folder)
