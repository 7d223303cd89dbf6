"""How memd recognises its own text when a host hands it back."""

import re

_STAMP = re.compile(r"^# Session record \(memd plan ([0-9a-f]{12})\)$", re.MULTILINE)
_HANDED_OVER = re.compile(r"^# Hand-over from session (.{1,80}) \(memd\)$", re.MULTILINE)
_HOST_PREAMBLE_CHARS = 600
_BRIEFING_CHARS = 12_000
CONTEXT_TAG = "memd-context"
RECALLED = "From memd's record"  # Opens what the recall tools return, which must not be found again.
# The model's turn after a record in a view, where another message in the user's role follows.
ACKNOWLEDGEMENT = "I have read the session record, and will go on from it."


def stamp(compaction_id: str, body: str) -> str:
    return f"# Session record (memd plan {compaction_id})\n{body}"


def compaction_id_in(text: str) -> str | None:
    """The id of the compaction whose summary `text` is, allowing for what a host puts in front of it."""
    match = _STAMP.search(text, 0, _HOST_PREAMBLE_CHARS)
    return match[1] if match else None


def handover_stamp(session: str) -> str:
    return f"# Hand-over from session {session} (memd)"


def handed_over_in(text: str) -> str | None:
    """The session whose hand-over `text` is. A shim may have put the briefing in front of it."""
    match = _HANDED_OVER.search(text, 0, _BRIEFING_CHARS)
    return match[1] if match else None


def is_summary(text: str) -> bool:
    """Whether `text` is a summary of memd's. A message that has other words before one only quotes it."""
    return bool(_STAMP.match(text[:_HOST_PREAMBLE_CHARS].lstrip()))


def as_context(text: str) -> str:
    """Wrap what memd adds to a conversation, so that it is never read back as the person's words."""
    return f"<{CONTEXT_TAG}>\n{text.replace(CONTEXT_TAG, 'memd context')}\n</{CONTEXT_TAG}>"
