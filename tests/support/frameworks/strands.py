from strands import Agent
from strands.models.anthropic import AnthropicModel
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.tools import PythonAgentTool

from memd.client.frameworks.strands import Memd
from tests.support.frameworks import ANY_ARGUMENTS, CLAUDE, KEY, PNG, SYSTEM

__all__ = ["Driver", "Memd"]

IMAGE = {"image": {"format": "png", "source": {"bytes": PNG}}}


class Driver:
    def __init__(self, url, api, folder, tools):
        client = {"base_url": url, "api_key": KEY}
        self.model = AnthropicModel(client_args=client, model_id=CLAUDE, max_tokens=2_000)
        self.tools = [_tool(name, run) for name, run in tools.items()]
        self.folder = folder

    def manage(self, *plugins, **options):
        store = SnapshotSessionManager("ticket-42", storage=LocalFileStorage(str(self.folder)))
        self.agent = Agent(
            self.model,
            system_prompt=SYSTEM,
            tools=self.tools,
            callback_handler=None,
            plugins=list(plugins),
            **options or {"context_manager": False, "session_manager": store},
        )

    async def say(self, text, image=False):
        return str(await self.agent.invoke_async([{"text": text}, IMAGE] if image else text)).strip()

    async def stored(self):
        return repr(self.agent.messages)


def _tool(name, run):
    def call(use, **_):
        result = run(use["input"])
        content = IMAGE if isinstance(result, bytes) else {"text": result}
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [content]}

    return PythonAgentTool(
        name, {"name": name, "description": name, "inputSchema": {"json": ANY_ARGUMENTS}}, call
    )
