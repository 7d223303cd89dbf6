import json
from itertools import count

from agents import Agent, FunctionTool, OpenAIResponsesModel, Runner, SQLiteSession, ToolOutputImage
from openai import AsyncOpenAI, BadRequestError

from memd.client.frameworks.openai_agents import Memd
from tests.support.frameworks import ANY_ARGUMENTS, GPT, KEY, PNG_TEXT, SYSTEM

__all__ = ["Driver", "Memd"]

IMAGE_URL = f"data:image/png;base64,{PNG_TEXT}"


class Driver:
    def __init__(self, url, api, folder, tools):
        self.client = AsyncOpenAI(base_url=url, api_key=KEY)
        model, tools = OpenAIResponsesModel(GPT, self.client), [_tool(*pair) for pair in tools.items()]
        self.agent = Agent("clerk", instructions=SYSTEM, model=model, tools=tools)
        self.session = SQLiteSession("ticket-42", folder / "agents.db")
        self.store = SQLiteSession("ticket-42:memd", folder / "agents.db")
        self._turns = count()

    def manage(self, memd=None, **options):
        self.memd, self.options = memd, {"session": self.session, "max_turns": 100} | options

    async def say(self, text, image=False):
        parts = [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": IMAGE_URL}]
        given = [{"role": "user", "content": parts if image else text}]
        while True:
            try:
                return await self._run(given)
            except BadRequestError as error:
                if not (self.memd and self.memd.recover("ticket-42", error)):
                    raise
                given = []  # The session has the message already.

    async def stored(self):
        return repr(await self.session.get_items())

    async def _run(self, given):
        options = self.options
        if self.memd:
            options = self.memd.attach(self.agent, "ticket-42", store=self.store, **options)
        if next(self._turns) % 2 == 0:
            return (await Runner.run(self.agent, given, **options)).final_output
        result = Runner.run_streamed(self.agent, given, **options)
        async for _ in result.stream_events():
            pass
        return result.final_output


def _tool(name, run):
    async def call(_, arguments):
        result = run(json.loads(arguments))
        return ToolOutputImage(image_url=IMAGE_URL) if isinstance(result, bytes) else result

    return FunctionTool(name, name, ANY_ARGUMENTS, call, strict_json_schema=False)
