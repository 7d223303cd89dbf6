"""From the configuration to a model."""

from pathlib import Path

import anyio

from memd import config
from memd.models.key import key_file, read_key
from memd.models.model import Model, Outage, Reply, Request

DEADLINE_SECONDS = 180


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
        with anyio.move_on_after(DEADLINE_SECONDS):
            return await model.complete(request, read_key(self._key_variable, self._key_file))
        raise Outage(
            f"The model did not answer within {DEADLINE_SECONDS} seconds; memd will try again.", billed=True
        )

    @property
    def _key_variable(self) -> str:
        settings = self._settings
        if settings.provider == "anthropic":
            return settings.api_key_env or "ANTHROPIC_API_KEY"
        # Another server that speaks OpenAI's protocol has no business with OpenAI's key.
        return settings.api_key_env or ("" if settings.base_url else "OPENAI_API_KEY")

    def _open(self) -> Model:
        if self._settings.provider == "anthropic":
            from memd.models.anthropic import Anthropic

            return Anthropic(self._settings.name, self._settings.base_url)
        from memd.models.openai import OpenAI

        return OpenAI(self._settings.name, self._settings.base_url)
