"""What Claude Code's tool results hold besides output: answers, refusals, plans, tasks."""

import re

from memd.core.conversation.entries import Kind, Todo, Tool
from memd.hosts.decoding import mapping, string
from memd.hosts.draft import Call, Draft, text_of, texts
from memd.hosts.source import Json

_REFUSED = (
    "The user doesn't want to proceed with this tool use.",
    "Permission for this tool use was denied.",
)
_REASON = re.compile(r"the user said:\s*|the following reason for the rejection:\s*", re.IGNORECASE)
_AFTER_REASON = re.compile(r"\s<system-reminder>|\n\nNote: The user's next message")
_NO_REASON = ("The user wants to clarify these questions", "The user has indicated they have provided")
_ANSWER = re.compile(r'"([^"]*)"="([^"]*)"')
_APPROVED = re.compile(r"^## Approved Plan.*\n", re.MULTILINE)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})")
_SPILLED = re.compile(
    r"(?:<persisted-output>\n|Error: result ).{0,200}? saved to:? "
    r"(.{1,1000}?/tool-results/[\w.-]{1,200}?)\.?$",
    re.MULTILINE,
)
_CREATED = re.compile(r"Task #(\w+) created successfully: (.*)")


def read_result(draft: Draft, call: Call, block: Json, details: Json) -> None:
    """`details` is the row's `toolUseResult`. Tools choose its keys, so only the call's name is trusted."""
    text = text_of(block.get("content"))
    if block.get("is_error") is True:
        _read_failure(draft, call, text)
    elif call.name == "AskUserQuestion":
        draft.result(call, text)
        for question, answer in (mapping(details.get("answers")) or dict(_ANSWER.findall(text))).items():
            notes = mapping(mapping(details.get("annotations")).get(question)).get("notes")
            draft.reply(call, Kind.ANSWER, text_of([", ".join(texts(answer)), notes]), question)
    elif call.name == "ExitPlanMode":
        notice, *plan = _APPROVED.split(text, maxsplit=1)
        draft.result(call, notice.rstrip())
        draft.injected(plan[0] if plan else string(details.get("plan")), Kind.PLAN, call=call.id)
    elif call.name == "TaskCreate" and (created := _CREATED.match(text)):
        draft.result(call, text, todos=[Todo(created[2], "pending", created[1])])
    else:
        _read_output(draft, call, text, details)


def _read_failure(draft: Draft, call: Call, text: str) -> None:
    if text.startswith(_REFUSED) and (said := _REASON.search(text)):
        reason, *_ = _AFTER_REASON.split(text[said.end() :], maxsplit=1)
        if not reason.startswith(_NO_REASON):
            draft.result(call, text[: said.end()].rstrip() + text[said.end() + len(reason) :], failed=True)
            draft.reply(call, Kind.REFUSAL, reason.strip())
            return
    code = _EXIT_CODE.match(text)
    draft.result(call, text, failed=True, exit_code=int(code[1]) if code else None)


def _read_output(draft: Draft, call: Call, text: str, details: Json) -> None:
    running = string(details.get("backgroundTaskId"))
    if details.get("isAsync") or details.get("status") in ("async_launched", "teammate_spawned"):
        running = string(details.get("agentId") or details.get("taskId") or details.get("agent_id"))
    stopped = details.get("interrupted") is True
    # Claude Code passes some non-zero exits, such as grep's, as successes with an interpretation.
    clean = call.tool is Tool.SHELL and not (running or stopped or details.get("returnCodeInterpretation"))
    named = _SPILLED.match(text)
    spilled = string(details.get("persistedOutputPath")) or (named[1] if named else "")
    draft.result(call, text, spilled, agent=running, failed=stopped, exit_code=0 if clean else None)
    # A task that the agent collects or stops may send no notification of its own.
    task = mapping(details.get("task"))
    if call.name == "TaskOutput" and task.get("status") in ("completed", "failed", "killed"):
        _report(draft, call, string(task.get("task_id")), task["status"])
    elif call.name in ("TaskStop", "KillShell"):
        _report(draft, call, string(details.get("task_id") or details.get("shell_id")), "stopped")


def _report(draft: Draft, call: Call, task: str, status: str) -> None:
    draft.injected(f"Task {task} {status}.", Kind.REPORT, agent=task, call=call.id)
