"""Any server that speaks OpenAI's chat completions, such as Ollama or llama.cpp."""

from typing import Annotated

import httpx2
from msgspec import Meta, Struct

from memd.models import transport
from memd.models.model import Reply, Request

BASE_URL = "https://api.openai.com/v1"


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    total_tokens: int = 0


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None


class OpenAI:
    def __init__(self, name: str, base_url: str) -> None:
        base = httpx2.URL(base_url or BASE_URL)
        self._url = base.copy_with(path=f"{base.path.rstrip('/') or '/v1'}/chat/completions")
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer one.
        self._limit = "max_completion_tokens" if base.host == httpx2.URL(BASE_URL).host else "max_tokens"
        self._name = name
        self._client = transport.http_client()

    async def complete(self, request: Request, key: str) -> Reply:
        messages = [
            {"role": "system", "content": request.system},
            {"role": "user", "content": request.prompt},
        ]
        body = {"model": self._name, "messages": messages, self._limit: request.max_tokens}
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            response = await self._client.post(self._url, json=body, headers=headers)
        except httpx2.HTTPError as error:
            raise transport.broken(error) from None
        completion = transport.decode(response, _Completion)
        choice = completion.choices[0]
        stop_reason = "refusal" if choice.message.refusal else choice.finish_reason or ""
        tokens = completion.usage.total_tokens if completion.usage else 0
        return Reply(choice.message.content or "", stop_reason, tokens)
