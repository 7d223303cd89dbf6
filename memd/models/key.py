"""Where the API key comes from. It is read for each call, so a corrected key needs no restart."""

import os
from pathlib import Path

from memd.models.model import Outage

KEY_FILE = "api-key"


def read_key(variable: str, config_folder: Path) -> str:
    """The named variable, else systemd's credential, else the file beside the configuration, else ""."""
    key = os.environ.get(variable, "").strip() or _from_files(config_folder)
    if not (key.isascii() and key.isprintable()):
        raise Outage("The API key is not one line of plain text; enter it again.")
    return key


def _from_files(config_folder: Path) -> str:
    credentials, own = os.environ.get("CREDENTIALS_DIRECTORY"), config_folder / KEY_FILE
    try:
        if credentials and (lent := Path(credentials, KEY_FILE)).is_file():
            return _read(lent)
        if not own.is_file():
            return ""
        if own.stat().st_mode & 0o077:
            raise Outage(f"Other users can read the API key; run chmod 600 {own}.")
        return _read(own)
    except OSError as error:
        raise Outage(f"{error.filename} cannot be read: {error.strerror}.") from None


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()
