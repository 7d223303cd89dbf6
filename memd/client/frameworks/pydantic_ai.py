"""memd as a capability of a Pydantic AI agent. Its state is in the metadata of the messages."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import FunctionToolset, RetryModelRequest, RunContext, Tool
from pydantic_ai import messages as native
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestContext

from memd.client.connection import Client
from memd.client.frameworks import translation as blocks
from memd.client.frameworks.adapter import STATE_KEY, Adapter, Conversation, ModelCall, on_this_loop
from memd.client.frameworks.translation import Part, Role
from memd.client.history import Json

__all__ = ["Memd"]


class Memd(AbstractCapability[Any]):
    """`Agent(model, capabilities=[Memd(window=200_000)])`. The run's history stays whole."""

    def __init__(self, client: Client | None = None, **options: Any) -> None:
        """`options` are those of a session."""
        self._adapter: Adapter[ModelMessage] = Adapter(_Dialect(), client, options)

    @classmethod
    def get_serialization_name(cls) -> None:
        """None, since a client cannot be written into an agent's specification."""

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(definition) for definition in self._adapter.tools], id="memd")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        model, parameters = request_context.model, request_context.model_request_parameters

        async def ask(messages: list[ModelMessage]) -> str:
            prepared = model.prepare_messages(messages, parameters)
            reply = await model.request(prepared, request_context.model_settings, parameters)
            return "" if reply.tool_calls or reply.finish_reason == "length" else reply.text or ""

        instructions = [part.content for part in parameters.instruction_parts or ()]
        tools = [(t.name, t.description, t.parameters_json_schema) for t in parameters.function_tools]
        call = ModelCall(request_context.messages, _saved(ctx), (instructions, tools), on_this_loop(ask))
        request_context.messages = await self._conversation(ctx).aview(call)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if saved := await self._conversation(ctx).afinish(response.usage.total_tokens):
            response.metadata = {**(response.metadata or {}), STATE_KEY: saved}
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if self._conversation(ctx).recover(error):
            raise RetryModelRequest from error
        raise error

    def _conversation(self, ctx: RunContext[Any]) -> Conversation[ModelMessage]:
        return self._adapter.conversation(ctx.conversation_id or ctx.run_id)

    def _tool(self, definition: Json) -> Tool[Any]:
        def run(ctx: RunContext[Any], /, **arguments: Any) -> str:
            call = ModelCall(ctx.messages, _saved(ctx))
            return self._conversation(ctx).run_tool(definition["name"], arguments, call)

        name, description = definition["name"], definition["description"]
        return Tool.from_schema(run, name, description, definition["input_schema"], takes_ctx=True)


def _saved(ctx: RunContext[Any]) -> str | None:
    newest_first = (message.metadata or {} for message in reversed(ctx.messages))
    return next((metadata[STATE_KEY] for metadata in newest_first if STATE_KEY in metadata), None)


class _Dialect:
    """Pydantic AI's requests and responses. A prompt with files is split into one part for each item."""

    def split(self, message: ModelMessage) -> list[Part]:
        if isinstance(message, ModelResponse):
            return [Part(Role.ASSISTANT, _from_model(part), part) for part in message.parts]
        return [piece for part in message.parts for piece in _to_model(part)]

    def text(self, role: Role, text: str, replaced: Part | None) -> object:
        if replaced and blocks.is_result(replaced):
            return replace(replaced.native, content=text)
        if role is Role.ASSISTANT:
            return native.TextPart(text)
        return native.SystemPromptPart(text) if role is Role.SYSTEM else native.UserPromptPart(text)

    def join(self, role: Role, parts: list[Any], original: Any) -> ModelMessage:
        if role is not Role.ASSISTANT:
            return replace(original or ModelRequest([]), parts=parts)
        # With the id of an item, OpenAI insists on the reasoning that led to it.
        alone = (native.TextPart, native.ToolCallPart)
        parts = [replace(part, id=None) if isinstance(part, alone) else part for part in parts]
        return replace(original or ModelResponse([]), parts=parts)


def _to_model(part: object) -> Sequence[Part]:
    match part:
        case native.SystemPromptPart():
            return [Part(Role.SYSTEM, blocks.text(part.content), part)]
        case native.UserPromptPart(content=str(text)):
            return [Part(Role.USER, blocks.text(text), part)]
        case native.UserPromptPart():
            return [Part(Role.USER, _item(item), replace(part, content=[item])) for item in part.content]
        case native.BaseToolReturnPart():
            return [Part(Role.USER, _result(part), part)]
        case native.RetryFeedbackPart():
            return [Part(Role.INJECTED, blocks.text(part.model_response()), part)]
    return [Part(Role.INJECTED, blocks.opaque(), part)]


def _from_model(part: object) -> Json:
    match part:
        case native.TextPart():
            return blocks.text(part.content)
        case native.ThinkingPart():
            return blocks.thinking(part.content)
        case native.BaseToolCallPart():
            return blocks.call(part.tool_call_id, part.tool_name, part.args_as_dict())
        case native.BaseToolReturnPart():
            return _result(part)
    return blocks.opaque()


def _result(part: native.BaseToolReturnPart[Any, Any]) -> Json:
    content = list(map(_item, part.content_items(mode="str")))
    return blocks.result(part.tool_call_id, content, part.outcome != "success")


def _item(item: object) -> Json:
    match item:
        case str():
            return blocks.text(item)
        case native.TextContent():
            return blocks.text(item.content)
        case native.BinaryContent():
            return blocks.attachment(item.media_type, item.data)
        case native.CachePoint():
            return blocks.opaque()
    return blocks.attachment("image" if isinstance(item, native.ImageUrl) else "file")
