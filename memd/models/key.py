"""Where the API key comes from. It is read for each call, so a corrected key needs no restart."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from memd.config import Model
from memd.models.model import Outage

CREDENTIAL = "api-key"

_HOSTS = {"anthropic": "api.anthropic.com", "openai": "api.openai.com"}


def key_file(settings: Model, config_folder: Path) -> Path:
    """Named for the server, so that a change of provider or address takes no key along."""
    return config_folder / f"{urlsplit(settings.base_url).hostname or _HOSTS.get(settings.provider)}.key"


def key_files(config_folder: Path) -> list[Path]:
    return sorted(config_folder.glob("*.key"))


def read_key(variable: str, own: Path) -> str:
    """The named variable, else systemd's credential, else the key file, else ""."""
    key = os.environ.get(variable, "").strip() or _from_files(own)
    if not (key.isascii() and key.isprintable()):
        raise Outage("The API key is not one line of plain text; enter it again.")
    return key


def _from_files(own: Path) -> str:
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    try:
        if credentials and (lent := Path(credentials, CREDENTIAL)).is_file():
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
