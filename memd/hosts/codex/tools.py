"""Codex's tools: calls written as JavaScript, questions to the person, and subagents."""

import re

from memd.core.conversation.entries import Kind, Tool
from memd.hosts import openai_items
from memd.hosts.decoding import mapping, object_in, string
from memd.hosts.draft import Call, Draft, text_of, texts
from memd.hosts.source import Json
from memd.hosts.tools import Action, describe, patched, shell

_LITERAL = r"""("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_FIELD = re.compile(rf"""\b(cmd|workdir|step|status)["']?\s*:\s*{_LITERAL}""", re.DOTALL)
_PATCH = re.compile(r"\*\*\* Begin Patch.*", re.DOTALL)
_CALLED = re.compile(r"\btools\.(\w+)\(")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_PRINTED_EXIT_CODE = re.compile(r'^(?:\{.*?|  )"exit_code": ?(-?\d{1,9})', re.MULTILINE)
_FAILURES = (
    "Script failed",
    "Script error",
    "apply_patch verification failed",
    "exec_command failed",
    "aborted",
)


def read_call(draft: Draft, id: str, item: Json) -> None:
    name, arguments = string(item.get("name")), openai_items.arguments_of(item)
    if (server := string(item.get("namespace"))).startswith("mcp__"):
        name = f"{server}__{name}"
    scripted = name == "exec" and item.get("type") == "custom_tool_call"
    draft.call(id, name, arguments, _script(string(item.get("input")), draft.folder) if scripted else None)


def read_output(draft: Draft, call: Call, output: object) -> None:
    text = text_of(output)
    failed = text.startswith(_FAILURES)
    if call.name in ("exec", "wait") and text.startswith("Script "):
        # A script shows how its commands ended only if it prints their whole results.
        codes = [int(code) for code in _PRINTED_EXIT_CODE.findall(text)]
        code = next((code for code in codes if code), 0) if codes else None
        draft.result(call, text, failed=failed or bool(code), exit_code=code)
        return
    answer = object_in(text) or {} if call.tool in (Tool.AGENT, Tool.ASK) else {}
    agent = string(answer.get("agent_id") or answer.get("task_name"))
    openai_items.read_output(draft, call, text, failed or (call.tool is Tool.AGENT and not agent), agent)
    answers = mapping(answer.get("answers"))
    for id, given in answers.items():
        question = call.subject if len(answers) == 1 else id.replace("_", " ")
        chosen = (choice.removeprefix("user_note: ") for choice in texts(mapping(given).get("answers")))
        draft.reply(call, Kind.ANSWER, "\n".join(chosen), question)


def _script(source: str, folder: str) -> Action:
    """What a script does, as far as its string literals tell."""
    called = set(_CALLED.findall(source))
    if "apply_patch" in called and (patch := _PATCH.search(source)):
        return Action(Tool.EDIT, paths=patched(_unescaped(patch[0]), folder))
    fields: dict[str, list[str]] = {"cmd": [], "workdir": [], "step": [], "status": []}
    for name, literal in _FIELD.findall(source):
        fields[name].append(_unescaped(literal[1:-1]))
    if fields["cmd"]:
        return shell("\n".join(fields["cmd"]), fields["workdir"][0] if fields["workdir"] else folder)
    if "update_plan" in called:
        steps = zip(fields["step"], fields["status"], strict=False)
        return describe("update_plan", {"plan": [{"step": step, "status": status} for step, status in steps]})
    return Action(Tool.WEB if "web__run" in called else Tool.OTHER, ", ".join(sorted(called)))


def _unescaped(literal: str) -> str:
    return _ESCAPE.sub(lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), literal)
