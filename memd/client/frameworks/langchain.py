"""memd as LangChain middleware, and as a node of a LangGraph graph. Its state is in the checkpoint."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.types import Command

from memd.client.connection import Client
from memd.client.frameworks import translation as blocks
from memd.client.frameworks.adapter import STATE_KEY, Adapter, Conversation, ModelCall, on_this_loop
from memd.client.frameworks.translation import Part, Role
from memd.client.history import ORIGIN, Json

__all__ = ["Memd", "MemdState"]

Message = Any  # `BaseMessage`, or in a request one of the union `AnyMessage`.

_CALLS = ("tool_use", "tool_call", "function_call")
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_REASONING_FIELDS = ("reasoning_content", "reasoning")

_STOP_FIELDS = ("stop_reason", "finish_reason", "stopReason", "done_reason", "status")  # By provider.
_CUT_OFF = {"max_tokens", "length", "incomplete"}


class MemdState(AgentState[Any], total=False):  # type: ignore[call-arg, unused-ignore]
    """An agent's state, with memd's beside its messages."""

    memd: Annotated[str, PrivateStateAttr]


class Memd(AgentMiddleware[MemdState, Any]):
    """`create_agent(model, tools, middleware=[Memd(window=200_000)])`."""

    state_schema = MemdState

    def __init__(self, client: Client | None = None, **options: Any) -> None:
        """`options` are those of a session."""
        super().__init__()
        self._adapter: Adapter[Message] = Adapter(_Dialect(), client, options)
        self.tools = [self._tool(definition) for definition in self._adapter.tools]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        def send(messages: list[Message]) -> ModelResponse[Any]:
            return handler(request.override(messages=messages))

        conversation = self._conversation(request.state)
        call = _call(request, lambda messages: _answer(send(messages).result[0]))
        response = conversation.send(call, send)
        saved = conversation.finish(_tokens(response.result))
        return ExtendedModelResponse(response, Command(update=_update(saved)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        async def send(messages: list[Message]) -> ModelResponse[Any]:
            return await handler(request.override(messages=messages))

        async def ask(messages: list[Message]) -> str:
            return _answer((await send(messages)).result[0])

        conversation, call = self._conversation(request.state), _call(request, on_this_loop(ask))
        response = await conversation.asend(call, send)
        saved = await conversation.afinish(_tokens(response.result))
        return ExtendedModelResponse(response, Command(update=_update(saved)))

    def node(self, model: Runnable[Any, Any]) -> Runnable[Any, Json]:
        """A node that calls `model` with a view of the messages, for a graph whose state is a `MemdState`."""

        def answer(state: Json) -> Json:
            conversation = self._conversation(state)
            call = ModelCall(state["messages"], state.get(STATE_KEY), ask=lambda m: _answer(model.invoke(m)))
            reply = conversation.send(call, model.invoke)
            return {"messages": [reply], **_update(conversation.finish(_tokens([reply])))}

        return RunnableLambda(answer, name="memd")

    def _conversation(self, state: Mapping[str, Any]) -> Conversation[Message]:
        """A subgraph shares its parent's thread, so it is told apart by the id of its first message."""
        config = get_config().get("configurable", {})
        thread, nested = config.get("thread_id"), "|" in config.get("checkpoint_ns", "")
        if thread is not None and not nested:
            return self._adapter.conversation(thread)
        first = next((message.id for message in state["messages"]), None)
        return self._adapter.conversation(thread or "langchain", first or config["checkpoint_ns"])

    def _tool(self, definition: Json) -> StructuredTool:
        def run(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            call: ModelCall[Message] = ModelCall(runtime.state["messages"], runtime.state.get(STATE_KEY))
            return self._conversation(runtime.state).run_tool(definition["name"], arguments, call)

        return StructuredTool(
            name=definition["name"],
            description=definition["description"],
            args_schema=definition["input_schema"],
            func=run,
        )


def _call(request: ModelRequest[Any], ask: Callable[[list[Message]], str]) -> ModelCall[Message]:
    tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
    state: Mapping[str, Any] = request.state
    return ModelCall(request.messages, state.get(STATE_KEY), (request.system_prompt, tools), ask)


def _update(saved: str | None) -> Json:
    return {STATE_KEY: saved} if saved else {}


def _tokens(messages: Sequence[Message]) -> int | None:
    usages = (message.usage_metadata for message in messages if isinstance(message, AIMessage))
    return next((usage["total_tokens"] for usage in usages if usage), None)


def _answer(message: Message) -> str:
    stops = {str(message.response_metadata.get(field)).lower() for field in _STOP_FIELDS}
    return "" if message.tool_calls or stops & _CUT_OFF else str(message.text)


class _Field(Enum):
    """Where a message holds a part. A native part is one of these, and the value."""

    CONTENT = auto()
    TOOL_CALLS = auto()
    REASONING = auto()  # In `additional_kwargs`.
    RESULT = auto()  # The whole content of a `ToolMessage`.


class _Dialect:
    """LangChain's messages, whose content is in its standard form or in any provider's."""

    def split(self, message: Message) -> list[Part]:
        content = [message.content] if isinstance(message.content, str) else message.content
        if isinstance(message, ToolMessage):
            block = blocks.result(message.tool_call_id, list(map(_block, content)), message.status == "error")
            return [Part(Role.USER, block, (_Field.RESULT, message.content))]
        role, extra = _role(message), message.additional_kwargs
        parts = [
            Part(role, blocks.thinking(str(extra[name])), (_Field.REASONING, name))
            for name in _REASONING_FIELDS
            if extra.get(name)
        ]
        parts += [
            Part(role, _block(item), (_Field.CONTENT, item))
            for item in content
            if item and not _is_call(item)
        ]
        for call in getattr(message, "tool_calls", ()):
            parts.append(
                Part(role, blocks.call(call["id"], call["name"], call["args"]), (_Field.TOOL_CALLS, call))
            )
        return parts or [Part(role, blocks.opaque(), (_Field.CONTENT, ""))]

    def text(self, role: Role, text: str, replaced: Part | None) -> tuple[_Field, object]:
        return (_Field.RESULT, text) if blocks.is_result(replaced) else (_Field.CONTENT, text)

    def join(self, role: Role, parts: list[Any], original: Message | None) -> Message:
        held = {field: [value for its, value in parts if its is field] for field in _Field}
        content = [blocks.text(item) if isinstance(item, str) else item for item in held[_Field.CONTENT]]
        if original is None:
            kind = {Role.ASSISTANT: AIMessage, Role.SYSTEM: SystemMessage}.get(role, HumanMessage)
            return kind("\n\n".join(held[_Field.CONTENT]))
        if isinstance(original, ToolMessage):
            return original.model_copy(update={"content": held[_Field.RESULT][0]})
        if not isinstance(original, AIMessage):
            return original.model_copy(update={"content": content})
        return _response(original, content, held[_Field.TOOL_CALLS], held[_Field.REASONING])


def _response(original: AIMessage, content: list[Any], calls: list[Any], reasoning: list[str]) -> AIMessage:
    """Some providers repeat each call in the content, or in `additional_kwargs`."""
    ids = {call["id"] for call in calls}
    repeated = [
        item for item in original.content if isinstance(item, dict) and _is_call(item) and _id(item) in ids
    ]
    gone = {"tool_calls", *_REASONING_FIELDS}.difference(reasoning)
    extra = {name: value for name, value in original.additional_kwargs.items() if name not in gone}
    kept = [_standing_alone(item) for item in (*content, *repeated)]
    return original.model_copy(
        update={"content": kept or "", "tool_calls": calls, "additional_kwargs": extra}
    )


def _standing_alone(item: Json) -> Json:
    """With the id of an item, OpenAI insists on the reasoning that led to it."""
    named = {"text": "id", "function_call": "id", "tool_call": "extras"}.get(item.get("type", ""))
    return {name: value for name, value in item.items() if name != named}


def _role(message: Message) -> Role:
    if isinstance(message, AIMessage):
        return Role.ASSISTANT
    if isinstance(message, SystemMessage):
        return Role.SYSTEM
    return Role.USER if {ORIGIN, "lc_source"}.isdisjoint(message.additional_kwargs) else Role.INJECTED


def _is_call(item: str | Json) -> bool:
    return isinstance(item, dict) and item.get("type") in _CALLS


def _id(call: Json) -> object:
    return call.get("call_id") or call.get("id")


def _block(item: str | Json) -> Json:
    if isinstance(item, str):
        return blocks.text(item)
    kind = str(item.get("type"))
    if kind in _REASONING:
        return blocks.thinking(item.get("thinking") or item.get("reasoning"))
    if kind == "text-plain":
        return blocks.attachment("text/plain", item.get("text"))
    if kind == "document":
        source = item.get("source", {})
        return blocks.attachment(source.get("media_type", ""), source.get("data"))
    if kind in ("image", "image_url", "input_image", "file", "audio", "video", "media", "input_audio"):
        return blocks.attachment(kind.removeprefix("input_"))
    return blocks.data(item.get("text", item))
