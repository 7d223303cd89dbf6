from itertools import count

from pydantic_ai import Agent, BinaryContent, ModelMessagesTypeAdapter, Tool
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from memd.client.frameworks.pydantic_ai import Memd
from tests.support.frameworks import ANY_ARGUMENTS, CLAUDE, GPT, KEY, PNG, SYSTEM

__all__ = ["Driver", "Memd"]

IMAGE = BinaryContent(PNG, media_type="image/png")


class Driver:
    def __init__(self, url, api, folder, tools):
        if api == "anthropic":
            provider = AnthropicProvider(base_url=url, api_key=KEY)
            self.model = AnthropicModel(CLAUDE, provider=provider, settings={"max_tokens": 2_000})
        else:
            self.model = OpenAIResponsesModel(GPT, provider=OpenAIProvider(base_url=url, api_key=KEY))
        self.tools = [_tool(name, run) for name, run in tools.items()]
        self.store = b"[]"
        self.streams = api != "responses"  # The scripted stream lacks events that this client needs.
        self._turns = count()

    def manage(self, *capabilities):
        self.agent = Agent(self.model, system_prompt=SYSTEM, tools=self.tools, capabilities=capabilities)

    async def say(self, text, image=False):
        result = await self.agent.run(
            [text, IMAGE] if image else text,
            message_history=ModelMessagesTypeAdapter.validate_json(self.store),
            event_stream_handler=_drain if next(self._turns) % 2 and self.streams else None,
        )
        self.store = result.all_messages_json()
        return result.output

    async def stored(self):
        return self.store.decode()


async def _drain(_, events):
    async for _ in events:
        pass


def _tool(name, run):
    def call(**arguments):
        result = run(arguments)
        return IMAGE if isinstance(result, bytes) else result

    return Tool.from_schema(call, name, name, ANY_ARGUMENTS)
