"""From the configuration to a model and its key. The key is read for each call, so a fix needs no restart."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import anyio

from memd import config
from memd.models.model import Model, Outage, Reply, Request

CREDENTIAL = "api-key"

_HOSTED_SECONDS, _LOCAL_SECONDS = 180, 1_200
_HOSTS = {"anthropic": "api.anthropic.com", "openai": "api.openai.com"}


class Provider:
    """The configured model, loaded off the event loop when it is first needed."""

    def __init__(self, settings: config.Model, config_folder: Path) -> None:
        self._settings = settings
        self._key_file = key_file(settings, config_folder)
        self._model: Model | None = None
        self._loading = anyio.Lock()

    def serves(self, *folders: str) -> bool:
        """Whether memd can call a model by itself, and may do so for the project in these folders."""
        return self._settings.provider in ("anthropic", "openai") and not self.excludes(*folders)

    def excludes(self, *folders: str) -> bool:
        return config.covers(self._settings.exclude, *folders)

    async def load(self) -> Model:
        async with self._loading:
            self._model = self._model or await anyio.to_thread.run_sync(self._open)
            return self._model

    async def complete(self, request: Request) -> Reply:
        model = await self.load()
        with anyio.move_on_after(self._deadline):
            return await model.complete(request, read_key(self._key_variable, self._key_file))
        raise Outage(
            f"The model did not answer within {self._deadline} seconds; memd will try again. "
            "model.deadline_seconds allows more.",
            billed=True,
        )

    @property
    def _deadline(self) -> int:
        from memd.models.transport import is_local

        settings = self._settings
        return settings.deadline_seconds or (
            _LOCAL_SECONDS if is_local(settings.base_url) else _HOSTED_SECONDS
        )

    @property
    def _key_variable(self) -> str:
        from memd.models.openai import is_openai

        settings = self._settings
        if settings.provider == "anthropic":
            return settings.api_key_env or "ANTHROPIC_API_KEY"
        # Another server that speaks OpenAI's protocol has no business with OpenAI's key.
        return settings.api_key_env or ("OPENAI_API_KEY" if is_openai(settings.base_url) else "")

    def _open(self) -> Model:
        if self._settings.provider == "anthropic":
            from memd.models.anthropic import Anthropic

            return Anthropic(self._settings.name, self._settings.base_url)
        from memd.models.openai import OpenAI

        return OpenAI(self._settings.name, self._settings.base_url)


def key_file(settings: config.Model, config_folder: Path) -> Path:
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
