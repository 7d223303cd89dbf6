"""How memd recognises its own text when a host hands it back."""

import re

_PLAN = re.compile(r"^# Session record \(memd plan ([0-9a-f]{12})\)$", re.MULTILINE)
_HOST_PREAMBLE_CHARS = 600
CONTEXT_TAG = "memd-context"


def stamp(plan_id: str, body: str) -> str:
    return f"# Session record (memd plan {plan_id})\n{body}"


def plan_in(text: str) -> str | None:
    """The id of the plan whose summary `text` is, allowing for what a host puts in front of it."""
    match = _PLAN.search(text, 0, _HOST_PREAMBLE_CHARS)
    return match[1] if match else None


def as_context(text: str) -> str:
    """Wrap what memd adds to a conversation, so that it is never read back as the person's words."""
    return f"<{CONTEXT_TAG}>\n{text.replace(CONTEXT_TAG, 'memd context')}\n</{CONTEXT_TAG}>"
