"""memd as a plugin of a Strands agent. Its state is in `agent.state`, which a session manager stores."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from strands.agent.conversation_manager import NullConversationManager
from strands.event_loop.streaming import stream_messages
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason
from strands.plugins import Plugin
from strands.tools import PythonAgentTool
from strands.types.content import split_system_prompt

from memd.client.connection import Client
from memd.client.frameworks import translation as blocks
from memd.client.frameworks.adapter import STATE_KEY, Adapter, Conversation, ModelCall, on_this_loop
from memd.client.frameworks.translation import Part, Role
from memd.client.history import Json
from memd.core.errors import MemdError

__all__ = ["Memd"]

_TEXT_FORMATS = ("txt", "md", "csv", "html")


class Memd(Plugin):
    """`Agent(model, context_manager=False, plugins=[Memd(window=200_000)])`."""

    name = "memd"

    def __init__(self, client: Client | None = None, **options: Any) -> None:
        """`options` are those of a session."""
        super().__init__()
        self._adapter: Adapter[Any] = Adapter(_Dialect(), client, options)

    def init_agent(self, agent: Any) -> None:
        if not isinstance(agent.conversation_manager, NullConversationManager) or agent.context_manager:
            raise MemdError(
                "Give the agent `context_manager=False`, or Strands will trim its history as well."
            )
        agent.add_middleware(InvokeModelStage, self._invoke)
        for definition in self._adapter.tools:
            agent.tool_registry.register_tool(self._tool(agent, definition))

    async def _invoke(self, context: InvokeModelContext, proceed: Any) -> AsyncGenerator[Any]:
        agent, conversation = context.agent, self._conversation(context.agent)
        call = _call(context)
        while True:
            messages = await conversation.aview(call)
            try:
                async for event in proceed(replace(context, messages=messages)):
                    if isinstance(event, ModelStopReason):
                        _, _, usage, _ = event["stop"]
                        if saved := await conversation.afinish(usage["totalTokens"]):
                            agent.state.set(STATE_KEY, saved)
                    yield event
                return
            except Exception as error:
                if not conversation.recover(error):
                    raise

    def _conversation(self, agent: Any) -> Conversation[Any]:
        return self._adapter.conversation(agent.session_id, agent.agent_id)

    def _tool(self, agent: Any, definition: Json) -> PythonAgentTool:
        name = definition["name"]

        def run(use: Any, /, **_: Any) -> Any:
            call = ModelCall(agent.messages, agent.state.get(STATE_KEY))
            text = self._conversation(agent).run_tool(name, use["input"], call)
            return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": text}]}

        schema = {"json": definition["input_schema"]}
        return PythonAgentTool(
            name, {"name": name, "description": definition["description"], "inputSchema": schema}, run
        )


def _call(context: InvokeModelContext) -> ModelCall[Any]:
    """Other middleware may end the last message with blocks that are no part of the history."""
    *earlier, last = context.messages
    own = len(last["content"]) - context.dynamic_trailing_blocks

    def complete(view: list[Any]) -> list[Any]:
        return [*view[:-1], view[-1] | {"content": view[-1]["content"] + last["content"][own:]}]

    return ModelCall(
        history=[*earlier, {**last, "content": last["content"][:own]}],
        saved=context.agent.state.get(STATE_KEY),
        fixed=(context.system_prompt, context.tool_specs),
        ask=on_this_loop(lambda messages: _ask(context, messages)),
        complete=complete,
    )


async def _ask(context: InvokeModelContext, messages: list[Any]) -> str:
    """Bedrock refuses two user messages in a row, so the question joins the last one."""
    *earlier, last, question = messages
    if last["role"] == "user":
        messages = [*earlier, last | {"content": last["content"] + question["content"]}]
    system, system_content = split_system_prompt(context.system_prompt)
    events = stream_messages(
        context.model,
        system,
        messages,
        context.tool_specs,
        tool_choice=context.tool_choice,
        system_prompt_content=system_content,
    )
    stops = [event["stop"] async for event in events if isinstance(event, ModelStopReason)]
    reason, message, _, _ = stops[-1]
    return "".join(block.get("text", "") for block in message["content"]) if reason == "end_turn" else ""


class _Dialect:
    """Strands' messages, which are those of Bedrock's Converse API."""

    def split(self, message: Json) -> list[Part]:
        role = Role(message["role"])
        return [
            Part(Role.INJECTED if role is Role.USER and _is_injected(item) else role, _block(item), item)
            for item in message["content"]
        ]

    def text(self, role: Role, text: str, replaced: Part | None) -> Json:
        if replaced and blocks.is_result(replaced):
            return {"toolResult": replaced.native["toolResult"] | {"content": [{"text": text}]}}
        return {"text": text}

    def join(self, role: Role, parts: list[Any], original: Json | None) -> Json:
        return (original or {"role": role.value}) | {"content": parts}


def _is_injected(item: Json) -> bool:
    return "injected" in item or "summary" in item


def _block(item: Json) -> Json:
    match item:
        case {"text": text} | {"injected": {"text": text}} | {"summary": {"text": text}}:
            return blocks.text(text)
        case {"guardContent": {"text": {"text": text}}}:
            return blocks.text(text)
        case {"citationsContent": {"content": content}}:
            return blocks.text("".join(piece.get("text", "") for piece in content))
        case {"json": value}:
            return blocks.data(value)
        case {"reasoningContent": reasoning}:
            return blocks.thinking(reasoning.get("reasoningText", {}).get("text"))
        case {"toolUse": use}:
            return blocks.call(use["toolUseId"], use["name"], use["input"])
        case {"toolResult": result}:
            content = list(map(_block, result["content"]))
            return blocks.result(result["toolUseId"], content, result.get("status") == "error")
        case {"document": {"format": format, "source": {"bytes": content}}} if format in _TEXT_FORMATS:
            return blocks.attachment("text/plain", content)
    media = item.keys() & {"image", "document", "audio", "video"}
    return blocks.attachment(media.pop()) if media else blocks.opaque()
