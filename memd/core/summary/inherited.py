"""What a program sends beside the conversation: its operator's messages, and a record of lost history."""

import re
from collections.abc import Iterator

from memd.core.conversation.spans import entry_ref
from memd.core.memory.facts import Line
from memd.core.summary.budget import Candidate, Part, propose
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority
from memd.core.text.clipping import both_ends
from memd.core.text.escaping import indented

_BYTES_PER_TOKEN = 3
_OPERATOR_SHARE = 0.35
_LEAST_MESSAGE_BYTES = 200
_RECORD_SHARES = ((Priority.REQUEST, 0.2), (Priority.EARLIER_RECORD, 0.55), (Priority.STATE_DETAIL, 1.2))
_NUMBER = re.compile(r"\d+")
_REFERENCE = re.compile(r" ?\[[se]\d+(?:-[se]\d+)?\](?: …)?")
_SECTION = re.compile(r"^## ", re.MULTILINE)
_STORY = "The story so far"


def operator_candidates(inputs: SummaryInput, cut: int, budget: int) -> Iterator[Candidate]:
    """The newest that fit. One that a later one repeats but for its numbers, like the time, comes last."""
    said = [(at, text) for text, at in inputs.conversation.ledger.dialogue.operator.items() if at < cut]
    if not said:
        return
    newest = {_NUMBER.sub("", text): at for at, text in said}
    leading = set(newest.values())
    room = int(budget * _OPERATOR_SHARE * _BYTES_PER_TOKEN)
    size = _fair_size([len(text.encode()) for at, text in said if at in leading], room)
    lines: list[Line] = []
    for at, text in sorted(said, key=lambda one: (one[0] in leading, one[0]), reverse=True):
        line = Line(at, indented(f"- [{entry_ref(at)}] {both_ends(text, size)}"))
        if (room := room - len(line.text.encode())) < 0 and lines:
            break
        lines.append(line)
    if left_out := len(said) - len(lines):
        lines.append(Line(-1, f"- ({left_out} more are left out here; search finds them.)"))
    yield propose(Priority.OPERATOR, Part.OPERATOR, *lines)


def _fair_size(sizes: list[int], room: int) -> int:
    """The most bytes of one message, such that the short ones stay whole and the long ones share the rest."""
    for at, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - at) - 50):
            return max(share, _LEAST_MESSAGE_BYTES)
        room -= size + 50
    return max(sizes)


def record_candidates(inputs: SummaryInput, budget: int) -> Iterator[Candidate]:
    """Nothing else tells of what such a record covers. Its story is shortened first."""
    places = inputs.conversation.ledger.earlier_records
    bodies = (inputs.conversation.entries[at].text.partition("\n## ")[2] for at in places)
    sections = [one.strip() for body in bodies for one in _SECTION.split(_REFERENCE.sub("", body)) if one]
    stories = [one for one in sections if one.startswith(_STORY)]
    beside = sum(len(one.encode()) for one in sections if one not in stories)
    for priority, share in _RECORD_SHARES if sections else ():
        size = int(budget * share * _BYTES_PER_TOKEN)
        story = max(size - beside, size // 5) // max(len(stories), 1)
        text = "\n".join(both_ends(one, story) if one in stories else one for one in sections)
        yield propose(priority, Part.EARLIER, Line(0, indented(f"It said:\n{both_ends(text, size)}")))
