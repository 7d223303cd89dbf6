"""memd as a plugin of Google's Agent Development Kit. Its state is in the session's state."""

import asyncio
from collections import Counter
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from memd.client.connection import Client
from memd.client.frameworks import translation as blocks
from memd.client.frameworks.adapter import STATE_KEY, Adapter, Conversation, ModelCall, on_this_loop
from memd.client.frameworks.translation import Part, Role
from memd.client.history import Json

__all__ = ["Memd"]

_RELAYED = "For context:"  # How ADK opens another agent's words, which it passes on in the user's role.


class Memd(BasePlugin):
    """`App(name="support", root_agent=agent, plugins=[Memd(window=200_000)])`."""

    def __init__(self, client: Client | None = None, **options: Any) -> None:
        """`options` are those of a session."""
        super().__init__("memd")
        self._adapter: Adapter[types.Content] = Adapter(_Dialect(), client, options)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        conversation = self._conversation(callback_context)
        llm_request.append_tools([_Tool(definition, conversation) for definition in self._adapter.tools])
        llm_request.contents = await conversation.aview(_call(callback_context, llm_request))

    async def after_model_callback(
        self, *, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> None:
        if llm_response.partial:
            return
        conversation, usage = self._conversation(callback_context), llm_response.usage_metadata
        if saved := await conversation.afinish(usage.total_token_count if usage else None):
            callback_context.state[_key(callback_context)] = saved

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest, error: Exception
    ) -> LlmResponse | None:
        conversation = self._conversation(callback_context)
        if not conversation.recover(error):
            return None
        return await conversation.asend(conversation.call, partial(_generate, callback_context, llm_request))

    def _conversation(self, context: CallbackContext) -> Conversation[types.Content]:
        """Each agent of a session is shown a history of its own."""
        session = context.session
        return self._adapter.conversation(session.id, session.app_name, session.user_id, _key(context))


def _key(context: CallbackContext) -> str:
    return f"{STATE_KEY}_{context.agent_name}"


def _call(context: CallbackContext, request: LlmRequest) -> ModelCall[types.Content]:
    """ADK may put instructions and memories among one request's contents. They are no part of the history."""
    contents = list(request.contents)
    transient = set(map(id, getattr(request, "_transient_user_contents", ())))

    def complete(view: list[types.Content]) -> list[types.Content]:
        """Each goes back where it was, or to the front if that place has been folded."""
        for following, content in enumerate(reversed(contents)):
            if id(content) in transient:
                view.insert(max(len(view) - following, 0), content)
        return view

    async def ask(view: list[types.Content]) -> str:
        response = await _generate(context, request, view)
        parts = (response.content and response.content.parts) or []
        if response.finish_reason is types.FinishReason.MAX_TOKENS or any(p.function_call for p in parts):
            return ""
        return "".join(part.text or "" for part in parts if not part.thought)

    return ModelCall(
        history=[content for content in contents if id(content) not in transient],
        saved=context.state.get(_key(context)),
        fixed=request.config.model_dump(include={"system_instruction", "tools"}, exclude_none=True),
        ask=on_this_loop(ask),
        complete=complete,
    )


async def _generate(
    context: CallbackContext, request: LlmRequest, contents: list[types.Content]
) -> LlmResponse:
    agent: Any = context.get_invocation_context().agent
    model = await agent.canonical_model_async(context)
    copy = request.model_copy(update={"contents": contents, "config": request.config.model_copy(deep=True)})
    async with aclosing(model.generate_content_async(copy)) as responses:
        last: LlmResponse = [response async for response in responses][-1]
    return last


class _Tool(BaseTool):
    """A recall tool, for one request."""

    def __init__(self, definition: Json, conversation: Conversation[types.Content]) -> None:
        super().__init__(name=definition["name"], description=definition["description"])
        self._schema = definition["input_schema"]
        self._conversation = conversation

    def _get_declaration(self) -> types.FunctionDeclaration:
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self._schema
        )

    async def run_async(self, *, args: Json, tool_context: ToolContext) -> str:
        return await asyncio.to_thread(self._conversation.run_tool, self.name, args)


class _Dialect:
    """Gemini's contents, which ADK uses for every model."""

    def split(self, message: types.Content) -> list[Part]:
        parts = message.parts or []
        relayed = bool(parts) and (parts[0].text or "").startswith(_RELAYED)
        role = Role.ASSISTANT if message.role == "model" else Role.INJECTED if relayed else Role.USER
        seen: Counter[str] = Counter()
        return [Part(role, _block(part, seen), part) for part in parts]

    def text(self, role: Role, text: str, replaced: Part | None) -> types.Part:
        if replaced and blocks.is_result(replaced):
            emptied = {"response": {"result": text}, "parts": None}
            return types.Part(function_response=replaced.native.function_response.model_copy(update=emptied))
        return types.Part(text=text)

    def join(self, role: Role, parts: list[Any], original: types.Content | None) -> types.Content:
        return types.Content(role="model" if role is Role.ASSISTANT else "user", parts=parts)


def _block(part: types.Part, seen: Counter[str]) -> Json:
    if call := part.function_call:
        return blocks.call(_id(call, seen), call.name or "", call.args or {})
    if answer := part.function_response:
        returned = answer.response or {}
        content = blocks.data(returned["result"] if returned.keys() == {"result"} else returned)
        return blocks.result(_id(answer, seen), [content], "error" in returned)
    if part.thought:
        return blocks.thinking(part.text)
    if file := part.inline_data or part.file_data:
        return blocks.attachment(file.mime_type or "", getattr(file, "data", None))
    if code := part.executable_code or part.code_execution_result:
        return blocks.data(code.model_dump(exclude_none=True))
    return blocks.text(part.text or "")


def _id(function: types.FunctionCall | types.FunctionResponse, seen: Counter[str]) -> str:
    """Gemini's calls may have no ids. It pairs them with their results by name and order."""
    seen[name := function.name or ""] += 1
    return function.id or f"{name}-{seen[name]}"
