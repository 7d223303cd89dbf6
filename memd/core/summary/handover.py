"""A hand-over's place in a summary: its history, its topics, and the record of what followed it."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter

from memd.core.conversation.entries import Entry, Kind, Origin, Tool
from memd.core.conversation.spans import Span, entry_ref
from memd.core.handover.handover import Handover, Heading, Topic
from memd.core.memory.facts import Line, Overlay, key_of
from memd.core.summary.budget import Candidate, Focus, Part, Tier, propose
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority
from memd.core.summary.state import State
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.clipping import both_ends
from memd.core.text.escaping import indented, one_line
from memd.core.text.sentences import sentences

_POINT_BYTES = 4_000
_TITLE_BYTES = 120
_CALL_BYTES = 300
_MOST_CALLS = 60
_BACKGROUND = (Heading.DECISIONS, Heading.FINDINGS)  # Work can go on without these; not without the rest.
_STEP = 0.001  # Between the places of lines that follow one entry, or one title.


def with_handover(
    inputs: SummaryInput,
    candidates: list[Candidate],
    spans: Sequence[Span],
    focus: Focus,
    state: State,
) -> list[Candidate]:
    """The candidates for a summary of `spans`, once the hand-over has taken the place of what it tells."""
    if not (handover := inputs.handover) or not spans:
        return candidates
    withdrawals, cut = Withdrawals(inputs.overlay), spans[-1].stop
    later = inputs.conversation.entries[handover.seen :]
    return [
        *_rearranged(inputs, handover, candidates, spans, focus),
        *history_candidates(inputs, spans, withdrawals, focus, state.shown),
        *_unseen_calls(inputs, range(handover.seen, cut), state, withdrawals),
        propose(Priority.HANDOVER, Part.HANDOVER, Line(-1, _dating(inputs, handover, cut)), boost=_STEP),
        *_topic_candidates(handover, _titles(later), withdrawals, focus),
    ]


def history_candidates(
    inputs: SummaryInput,
    spans: Sequence[Span],
    withdrawals: Withdrawals,
    focus: Focus,
    shown: Collection[float],
) -> Iterator[Candidate]:
    """Each chapter, whole and as its first sentence, right after the message that it follows."""
    chapters = [chapter for chapter in inputs.history if spans and chapter.start < spans[-1].stop]
    step = 0
    for number, chapter in enumerate(chapters):
        step = step + 1 if number and chapters[number - 1].start == chapter.start else 1
        key, span = key_of("history", chapter.text), _span_at(spans, chapter.start)
        if key in withdrawals.withdrawn or span.range in inputs.overlay.corrected:
            continue
        if not (text := one_line(withdrawals.without_withdrawn(chapter.text), _POINT_BYTES)):
            continue
        label = "On the latest request" if chapter.start in shown else "Then"
        age, boost = len(chapters) - 1 - number, focus(text)
        lengths = (
            (Priority.HISTORY, Tier.ONE_LINE, sentences(text)[0]),
            (Priority.HISTORY_WHOLE, Tier.LONG, text),
        )
        for priority, tier, told in lengths:
            line = Line(chapter.start + step * _STEP, f"{label}: {told}", key)
            yield propose(priority, Part.STORY, line, age=age, boost=boost)._replace(
                span=span.number, tier=tier
            )


def memory_candidates(inputs: SummaryInput, withdrawals: Withdrawals) -> Iterator[Candidate]:
    """The hand-over as MEMORY.md has it: each point on a line of its own, which can be changed or deleted."""
    if not (handover := inputs.handover):
        return
    ref = _span_at(inputs.conversation.spans(), handover.seen - 1).ref
    dating = f"A model wrote this after [{ref}]. Where the work stands is newer."
    yield propose(Priority.HANDOVER, Part.HANDOVER, Line(-1, dating, "written:handover"))
    for place, topic in enumerate(handover.topics):
        label = f"{one_line(topic.title, _TITLE_BYTES)}: " if topic.title else ""
        for line in _points(topic, place, withdrawals):
            yield propose(_priority(topic), Part.HANDOVER, line._replace(text=label + line.text))


def edited_topics(handover: Handover, overlay: Overlay) -> list[Topic]:
    """Its topics without what the person has deleted or changed."""
    withdrawals = Withdrawals(overlay)
    return [
        Topic(topic.title, tuple(line.text for line in lines))
        for topic in handover.topics
        if (lines := list(_points(topic, 0, withdrawals)))
    ]


def _rearranged(
    inputs: SummaryInput,
    handover: Handover,
    candidates: Iterable[Candidate],
    spans: Sequence[Span],
    focus: Focus,
) -> Iterator[Candidate]:
    """Where a history tells of a stretch, only the person's words stay. What came later goes after it."""
    narrated = sorted((one.narrated for one in inputs.handovers if one.history), key=attrgetter("start"))
    chosen = inputs.overlay.pinned | inputs.overlay.corrected.keys()

    def is_told(line: Line) -> bool:
        before = bisect_right(narrated, line.at, key=attrgetter("start"))
        is_told_of = before and line.at < narrated[before - 1].stop
        return bool(is_told_of) and not line.key.startswith("said:") and not focus(line.text)

    for one in candidates:
        if one.part is Part.DECISIONS:
            continue
        if one.part is not Part.STORY or (chosen and one.span and spans[one.span - 1].range in chosen):
            yield one
            continue
        if earlier := [line for line in one.lines if line.at < handover.seen and not is_told(line)]:
            yield one._replace(lines=earlier)
        if later := [line for line in one.lines if line.at >= handover.seen and not line.lists]:
            yield one._replace(part=Part.SINCE, slot=(Part.SINCE, one.slot), lines=later, span=0)


def _unseen_calls(
    inputs: SummaryInput, unseen: range, state: State, withdrawals: Withdrawals
) -> Iterator[Candidate]:
    """A line for each, newest first, so that no step which is done is taken for one that remains."""
    entries, results, age = inputs.conversation.entries, {}, 0
    for at in reversed(unseen):
        entry = entries[at]
        if entry.kind is Kind.RESULT:
            results[entry.call] = entry
        is_hidden = any(f"file:{path}" in inputs.overlay.hidden for path in entry.paths)
        if entry.kind is not Kind.CALL or entry.tool is Tool.TODO or at in state.called or is_hidden:
            continue
        if (age := age + 1) > _MOST_CALLS:
            return
        text = both_ends(
            f"Called [{entry_ref(at)}]: {state.call(entry, results.get(entry.call))}", _CALL_BYTES
        )
        for line in withdrawals.lines([Line(at, " ".join(text.split()))]):
            yield propose(Priority.UNSEEN_CALL, Part.SINCE, line, age=age)


def _titles(later: Sequence[Entry]) -> dict[str, str]:
    """What the topics that speak of the present are called, once the session has moved on."""
    titles: dict[str, str] = {}
    if any(entry.kind is Kind.CALL for entry in later):
        titles[Heading.STATE] = "How far the work had got by then"
        titles[Heading.REMAINING] = "The plan from there on, of which the newer work may have done any part"
    if any(entry.origin is Origin.PERSON for entry in later):
        titles[Heading.GOAL] = "The goal before the person's newer messages"
    return titles


def _topic_candidates(
    handover: Handover, titles: dict[str, str], withdrawals: Withdrawals, focus: Focus
) -> Iterator[Candidate]:
    """Each topic at ever greater lengths, so that a small budget has the start of every one."""
    for place, topic in enumerate(handover.topics):
        title = Line(place, f"{titles.get(topic.title) or one_line(topic.title, _TITLE_BYTES) or 'Account'}:")
        points = [line._replace(text=f"- {line.text}") for line in _points(topic, place, withdrawals)]
        for age, point in enumerate(points):
            lines = [title, *points[: age + 1]]
            yield propose(_priority(topic), Part.HANDOVER, *lines, boost=focus(point.text) / 10 - age * _STEP)


def _points(topic: Topic, place: int, withdrawals: Withdrawals) -> Iterator[Line]:
    for number, point in enumerate(topic.points, 1):
        key = key_of("handover", point)
        if key not in withdrawals.withdrawn and (text := withdrawals.without_withdrawn(point)):
            yield Line(place + number * _STEP, indented(text), key)


def _priority(topic: Topic) -> Priority:
    return Priority.HANDOVER_BACKGROUND if topic.title in _BACKGROUND else Priority.HANDOVER


def _dating(inputs: SummaryInput, handover: Handover, cut: int) -> str:
    """When it was written and what has happened since, so that nobody takes its state for the newest."""
    spans, later = inputs.conversation.spans(), inputs.conversation.entries[handover.seen :]
    ref = _span_at(spans, handover.seen - 1).ref
    written = f"A model wrote this at [{ref}], along with the “Then” lines above."
    if not later:
        return written
    if handover.seen < cut:
        written += (
            f" It is older than the work up to [{_span_at(spans, cut - 1).ref}], whose record follows it."
        )
    return (
        f"{written} It does not know of what came after{_tally(later)}. Everything below it is newer and "
        "wins where they differ, so check there before taking up a step that it lists as remaining."
    )


def _tally(entries: Sequence[Entry]) -> str:
    calls = [entry for entry in entries if entry.kind is Kind.CALL]
    counts = {
        "messages from the person": sum(entry.origin is Origin.PERSON for entry in entries),
        "tool calls": len(calls),
        "edits among them": sum(call.tool in (Tool.EDIT, Tool.WRITE) for call in calls),
    }
    told = "; ".join(f"{what}: {count}" for what, count in counts.items() if count)
    return f" ({told})" if told else ""


def _span_at(spans: Sequence[Span], index: int) -> Span:
    return spans[max(bisect_right(spans, index, key=attrgetter("start")) - 1, 0)]
