"""Telling what the person typed from everything else that Codex sends in the user's role."""

import re
from html import unescape

from memd.core.conversation.entries import HOOK_FEEDBACK, Job, JobStatus, Kind, Stop
from memd.hosts.decoding import mapping, mappings, object_in, string
from memd.hosts.draft import Draft, text_of, texts
from memd.hosts.source import Json

_WRAPPED = re.compile(r"\s*<([\w-]+)[^>]*>(.*)</\1>\s*", re.DOTALL)
_INSTRUCTIONS = "# AGENTS.md instructions"
_SKILL_NAME = re.compile(r"<name>(.{1,100}?)</name>")
_PLAN = "PLEASE IMPLEMENT THIS PLAN:"
_OBJECTIVE = re.compile(r"<((?:untrusted_)?objective)>(.*)</\1>", re.DOTALL)
_GOAL_TAGS = ("codex_internal_context", "goal_context")
_EDITOR_CONTEXT = ("# Context from my IDE setup", "# Files mentioned by the user", "# Selected text")
_REQUEST = "## My request for Codex:"


def sort_parts(draft: Draft, message: Json) -> tuple[list[str], list[str]]:
    """Read the parts that Codex injected. Returns those marked as typed, and those that bear no mark."""
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    marks = mapping(message.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    marks = marks if isinstance(marks, list) else []
    typed, unmarked = [], []
    for at, text in enumerate(map(text_of, parts)):
        mark = string(marks[min(at, len(marks) - 1)]) if marks else ""
        if mark in ("user.text", "user.image"):
            typed.append(text)
        elif mark or text.startswith(_INSTRUCTIONS) or _WRAPPED.fullmatch(text):
            _read_context(draft, text)
        else:
            unmarked.append(text)
    return typed, unmarked


def read_prompt(draft: Draft, parts: list[str], typed: bool) -> None:
    words = []
    for part in parts:
        if part.lstrip().startswith(_EDITOR_CONTEXT) and _REQUEST in part:
            context, _, request = part.rpartition(_REQUEST)
            draft.injected(context.strip())
            words.append(request.strip())
        elif part.startswith(_PLAN) and typed:
            draft.injected(part.removeprefix(_PLAN).strip(), Kind.PLAN)
        else:
            words.append(part)
    draft.prompt(words, Kind.TEXT if typed else Kind.TASK)


def read_agent_message(draft: Draft, message: Json, is_own: bool) -> None:
    """`is_own` is false for what a subagent inherited from its parent."""
    text = "\n".join(texts(message.get("content")))
    if any(part.get("encrypted_content") for part in mappings(message.get("content"))):
        text = f"{text.rstrip()} [encrypted by Codex]"
    if text.startswith("Message Type: FINAL_ANSWER"):
        _report(draft, text, string(message.get("author")))
    else:
        draft.injected(text, Kind.TASK if is_own and text.startswith("Message Type: NEW_TASK") else Kind.TEXT)


def _report(draft: Draft, text: str, agent: str) -> None:
    draft.injected(text, Kind.REPORT, agent=agent, jobs=(Job(agent, JobStatus.ENDED),) if agent else ())


def _read_context(draft: Draft, text: str) -> None:
    tag, body = wrapped.groups() if (wrapped := _WRAPPED.fullmatch(text)) else ("", "")
    if tag == "subagent_notification":
        notice = object_in(body) or {}
        _report(draft, text, string(notice.get("agent_path") or notice.get("agent_id")))
    elif tag in _GOAL_TAGS and (objective := _OBJECTIVE.search(body)):
        draft.goal(unescape(objective[2]))
    elif tag == "hook_prompt":
        draft.injected(text, name=HOOK_FEEDBACK, stop=Stop.OVERRULED)
    elif tag == "skill" and (name := _SKILL_NAME.search(body)):
        draft.injected(text, Kind.SKILL, name[1])
    else:
        draft.injected(text)
