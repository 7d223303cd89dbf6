from itertools import count

from anthropic import AsyncAnthropic
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import BaseTool
from google.genai import types

from memd.client.frameworks.google_adk import Memd
from tests.support.frameworks import ANY_ARGUMENTS, CLAUDE, KEY, PNG, SYSTEM

__all__ = ["Driver", "Memd"]

IMAGE = types.Part.from_bytes(data=PNG, mime_type="image/png")
SESSION = {"user_id": "customer", "session_id": "ticket-42"}


class Driver:
    def __init__(self, url, api, folder, tools):
        client = AsyncAnthropic(base_url=url, api_key=KEY)
        self.model = AnthropicLlm(model=CLAUDE, max_tokens=2_000, client=client)
        tools = [_Tool(name, run) for name, run in tools.items()]
        self.agent = LlmAgent(name="clerk", model=self.model, instruction=SYSTEM, tools=tools)
        self.store = InMemorySessionService()
        self._turns = count()

    def manage(self, *plugins, **options):
        app = App(name="harbour", root_agent=self.agent, plugins=list(plugins), **options)
        self.runner = Runner(app=app, session_service=self.store, auto_create_session=True)

    async def say(self, text, image=False):
        message = types.Content(role="user", parts=[types.Part(text=text), *[IMAGE] * image])
        config = RunConfig(streaming_mode=StreamingMode.SSE if next(self._turns) % 2 else StreamingMode.NONE)
        events = [e async for e in self.runner.run_async(**SESSION, new_message=message, run_config=config)]
        return "".join(part.text for part in events[-1].content.parts if not part.thought)

    async def stored(self):
        session = await self.store.get_session(app_name="harbour", **SESSION)
        return "".join(event.model_dump_json(include={"content"}) for event in session.events)


class _Tool(BaseTool):
    def __init__(self, name, run):
        super().__init__(name=name, description=name)
        self._run = run

    def _get_declaration(self):
        return types.FunctionDeclaration(
            name=self.name, description=self.name, parameters_json_schema=ANY_ARGUMENTS
        )

    async def run_async(self, *, args, tool_context):
        result = self._run(args)
        return IMAGE if isinstance(result, bytes) else result
