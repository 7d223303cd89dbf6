"""Telling what the person typed from everything else that Claude Code sends in the user's role."""

import re

from memd.core.conversation.entries import Kind
from memd.core.text.secrets import mask
from memd.hosts.draft import Draft

_FROM_THE_HOST = re.compile(
    r"<(?:local-command-|bash-(?:input|stdout|stderr)>|teammate-message|agent-message|cross-session-message"
    r"|channel |scheduled-task|tick>|user-memory-input>|fork-boilerplate>)"
    r"|\[Request interrupted by user|\[Image: (?:source|original)|Caveat: The messages below were generated"
    r"|\w+ hook (?:feedback|blocking error|additional context):|Another Claude session sent a message"
)
_SUMMARY = "This session is being continued from a previous conversation"
_PLAN = "Implement the following plan:"
_PLAN_TRAILER = "\n\nIf you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "
_SKILL_FOLDER = "Base directory for this skill: "
# Their arguments steer the client, and ask nothing of the agent.
_SETTINGS = {"/add-dir", "/color", "/compact", "/config", "/effort", "/export", "/fast", "/mcp", "/model"}
_SETTINGS |= {"/output-style", "/permissions", "/plugin", "/rename", "/resume", "/theme"}


def read_prompt(draft: Draft, parts: list[str], typed: bool) -> str:
    """Returns the name of the command that the prompt invokes, if it does."""
    command, rest = "", []
    for part in parts:
        text = part.lstrip()
        if text.startswith("<task-notification>") or (not typed and "<task-notification>" in text):
            draft.injected(
                part, Kind.REPORT, agent=_inside("task-id", text), call=_inside("tool-use-id", text)
            )
        elif text.startswith(_SUMMARY):
            draft.summary(part)
        elif _FROM_THE_HOST.match(text):
            draft.injected(part)
        elif text.startswith(("<command-name>", "<command-message>")):
            command = _inside("command-name", text)
            arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
            # A command that expands into a prompt has its message first; the client's own, their name.
            if text.startswith("<command-message>") or (arguments.strip() and command not in _SETTINGS):
                rest.append(f"{command} {arguments}".strip())
            else:
                draft.injected(part)
        elif text.startswith(_PLAN):
            plan, _, feedback = text.removeprefix(_PLAN).partition(_PLAN_FEEDBACK)
            plan, trailer, hint = plan.partition(_PLAN_TRAILER)
            draft.injected(plan.strip(), Kind.PLAN)
            draft.injected((trailer + hint).strip())
            rest.append(feedback)
        else:
            rest.append(part)
    draft.user(rest, typed)
    return mask(command.removeprefix("/")[:100])


def read_skill(draft: Draft, text: str, invoked: str) -> bool:
    """Read the host's own `text` as the body of a skill, if it is one."""
    if text.startswith(_SKILL_FOLDER):
        folder = text.partition("\n")[0].strip().replace("\\", "/").rpartition("/")[2]
        invoked = invoked if invoked.endswith(folder) else folder
    elif not invoked or _FROM_THE_HOST.match(text) or text.startswith("<system-reminder>"):
        return False
    draft.injected(text, Kind.SKILL, invoked)
    return True


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition("<")[0].strip()
