"""memd as the input filter of a run in the OpenAI Agents SDK, whose items it reads as they are."""

import asyncio
import json
from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    ModelResponse,
    ModelTracing,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Session,
)
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from memd.client.connection import Client
from memd.client.frameworks.adapter import Adapter, Conversation, ModelCall, on_this_loop
from memd.client.history import Json
from memd.core.errors import MemdError

__all__ = ["Memd"]

_HISTORY_ON_THE_SERVER = ("conversation_id", "previous_response_id", "auto_previous_response_id")


class Memd:
    """`Runner.run(agent, input, **memd.attach(agent, "ticket-42"))`, where `memd = Memd(window=200_000)`."""

    def __init__(self, client: Client | None = None, **options: Any) -> None:
        """`options` are those of a session."""
        self._adapter: Adapter[Any] = Adapter(None, client, options)
        self._tools = [
            FunctionTool(t["name"], t["description"], t["input_schema"], _run_tool, strict_json_schema=False)
            for t in self._adapter.tools
        ]

    def attach(self, agent: Agent[Any], id: str, *, store: Session | None = None, **options: Any) -> Json:
        """Give `agent` the recall tools. Returns `options`, which are the runner's, with memd in them.

        `store` is a session of its own to keep memd's state in, since a session holds nothing but items.
        """
        if any(map(options.get, _HISTORY_ON_THE_SERVER)):
            raise MemdError("memd cannot fold a history that OpenAI's server holds.")
        run = _Run(self._adapter.conversation(id), self._tools, store, options)
        run.equip(agent)
        config = replace(run.config, call_model_input_filter=run, group_id=run.config.group_id or id)
        run.config = config
        return options | {"run_config": config, "hooks": run}

    def recover(self, id: str, error: BaseException) -> bool:
        """Whether to run again. If `error` says that the prompt was too long, the next view is smaller."""
        return self._adapter.conversation(id).recover(error)


class _Run(RunHooks[Any]):
    """One run's input filter and hooks. The caller's own are still called."""

    def __init__(
        self, conversation: Conversation[Any], tools: list[FunctionTool], store: Session | None, options: Json
    ) -> None:
        self.conversation = conversation
        self.config: RunConfig = options.get("run_config") or RunConfig()
        self._tools = tools
        self._store = store
        self._session = options.get("session")
        self._filter = self.config.call_model_input_filter
        self._hooks: RunHooks[Any] = options.get("hooks") or RunHooks()
        self._agent: str | None = None  # The one whose turn it is.
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Run):
                setattr(self, name, getattr(self._hooks, name))

    def equip(self, agent: Agent[Any]) -> None:
        held = {tool.name for tool in agent.tools}
        agent.tools = [*agent.tools, *(tool for tool in self._tools if tool.name not in held)]

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = self._filter(data) if self._filter else data.model_data
        request = given if isinstance(given, ModelInputData) else await given
        self._agent = self._agent or data.agent.name
        if data.agent.name != self._agent:  # An agent used as a tool inherits the filter.
            return request
        stored: list[Any] = await self._store.get_items(limit=1) if self._store else []
        saved = stored[0]["content"] if stored else None
        functions = [tool for tool in data.agent.tools if isinstance(tool, FunctionTool)]
        fixed = request.instructions, [(f.name, f.description, f.params_json_schema) for f in functions]
        ask = on_this_loop(lambda items: self._ask(data, request.instructions, items))
        view = await self.conversation.aview(ModelCall(request.input, saved, fixed, ask))
        return ModelInputData(view, request.instructions)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        saved = await self.conversation.afinish(response.usage.total_tokens)
        if self._store and saved:
            await self._store.add_items([{"role": "developer", "content": saved}])
        await self._hooks.on_llm_end(context, agent, response)

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        self._agent = to_agent.name
        self.equip(to_agent)
        await self._hooks.on_handoff(context, from_agent, to_agent)

    async def _ask(self, data: CallModelData[Any], instructions: str | None, items: list[Any]) -> str:
        """A filter is not shown the rest of the request, so that is made again by the runner's own steps."""
        from agents.run_internal import prompt_cache_key as keys
        from agents.run_internal import turn_preparation as steps

        agent, context = data.agent, RunContextWrapper(data.context)
        model, prompt = steps.get_model(agent, self.config), await agent.get_prompt(context)
        settings = steps.get_model_settings(agent, self.config, model, prompt=prompt, has_tools=True)
        key = keys.PromptCacheKeyResolver().resolve(
            settings, model=model, conversation_id=None, session=self._session, group_id=self.config.group_id
        )
        response = await model.get_response(
            instructions,
            items,
            keys.model_settings_with_prompt_cache_key(settings, key),
            await agent.get_all_tools(context),
            steps.get_output_schema(agent),
            await steps.get_handoffs(agent, context),
            ModelTracing.DISABLED,
            previous_response_id=None,
            conversation_id=None,
            prompt=prompt,
        )
        for item in response.output:
            if item.type.endswith("_call") or getattr(item, "status", None) == "incomplete":
                return ""
        return "".join(ItemHelpers.extract_text(item) or "" for item in response.output)


async def _run_tool(context: ToolContext[Any], arguments: str) -> str:
    run = context.run_config and context.run_config.call_model_input_filter
    if not isinstance(run, _Run):
        return "memd is not attached to this run."
    try:
        parsed = json.loads(arguments)
    except ValueError as error:
        return f"The arguments are not JSON: {error}."
    return await asyncio.to_thread(run.conversation.run_tool, context.tool_name, parsed)
