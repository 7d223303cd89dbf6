from itertools import count

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from memd.client.frameworks.langchain import Memd
from tests.support.frameworks import ANY_ARGUMENTS, CLAUDE, GPT, KEY, PNG_TEXT, SYSTEM

__all__ = ["Driver", "Memd"]

IMAGE = {"type": "image", "base64": PNG_TEXT, "mime_type": "image/png"}
THREAD = {"configurable": {"thread_id": "ticket-42"}}


class Driver:
    def __init__(self, url, api, folder, tools):
        if api == "anthropic":
            self.model = ChatAnthropic(model=CLAUDE, base_url=url, api_key=KEY, max_tokens=2_000)
        else:
            self.model = ChatOpenAI(
                model=GPT, base_url=url, api_key=KEY, use_responses_api=api == "responses"
            )
        self.tools = [_tool(name, run) for name, run in tools.items()]
        self.store = InMemorySaver()
        self.streams = api != "responses"  # The scripted stream lacks events that this client needs.
        self._turns = count()

    def manage(self, *middleware):
        self.agent = create_agent(
            self.model, self.tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=self.store
        )

    async def say(self, text, image=False):
        given = {"messages": [HumanMessage([{"type": "text", "text": text}, IMAGE] if image else text)]}
        if next(self._turns) % 2 == 0 or not self.streams:
            return self.agent.invoke(given, THREAD)["messages"][-1].text
        stream = self.agent.astream(given, THREAD, stream_mode="messages")
        return "".join([chunk.text async for chunk, _ in stream if chunk.type != "tool"])

    async def stored(self):
        return repr(self.agent.get_state(THREAD).values["messages"])


def _tool(name, run):
    def call(**arguments):
        result = run(arguments)
        return [IMAGE] if isinstance(result, bytes) else result

    return StructuredTool(name=name, description=name, args_schema=ANY_ARGUMENTS, func=call)
