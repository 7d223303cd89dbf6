"""The story so far, turn by turn: the person's messages, and what came of each."""

import math
import posixpath
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from heapq import nlargest
from operator import attrgetter
from typing import Literal

from memd.core.conversation.spans import Span
from memd.core.extract.dialogue import Likely
from memd.core.extract.digest import Excerpt, Voice
from memd.core.extract.quotes import REPLY_WITHIN, Quote
from memd.core.memory.facts import Line
from memd.core.summary.budget import Candidate, Focus, Part, Tier
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority, worth
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.clipping import listed
from memd.core.text.escaping import indented, one_line

Author = Literal["code", "model", "person"]

_BYTES_PER_TOKEN = 4
_SUMMARY_BYTES = (12_000, 1_500, 480, 170)
_MOST_SPANS = 150  # Bounds the work, however long the session.
_FOCUSED_SPANS = 16
_MOST_FILES = 6
_WORTH_CUTTING = 50  # Characters. To save fewer, a sentence is not parted from its neighbours.
_LIKELY_SHARE = 0.5
_TERSE = 200  # Characters. A message this short acknowledges something, or says what is under way.
_SLOWER = 5  # The person's words age this much more slowly than the agent's.
_FRESH_MESSAGES = 4  # After this many more, a long plan or paste is history, and only outlined.
_POINTER = "(Here came {}the request that is quoted under “Where the work stands”.)"

# The lengths at which each voice is proposed. A budget is a ceiling, so each length also has a share of it,
# which goes to the newest: older history is told more briefly even when there is room.
_LENGTHS: dict[Voice, tuple[tuple[Tier, Priority, float], ...]] = {
    Voice.CLOSING: (
        (Tier.SHORT, Priority.OUTCOME_START, 1.0),
        (Tier.MEDIUM, Priority.OUTCOME, 0.2),
        (Tier.LONG, Priority.OUTCOME_WHOLE, 0.08),
    ),
    Voice.FINDING: ((Tier.SHORT, Priority.FINDING, 0.15), (Tier.MEDIUM, Priority.OUTCOME, 0.1)),
    Voice.EDITS: ((Tier.SHORT, Priority.STEP, 0.015),),
    Voice.REPORT: ((Tier.LONG, Priority.STEP, 0.08),),
    Voice.DOCUMENT: ((Tier.MEDIUM, Priority.FINDING, 0.06), (Tier.LONG, Priority.OUTCOME_WHOLE, 0.1)),
}
_SUMMARY_PRIORITIES = {
    Tier.LONG: Priority.OUTCOME_WHOLE,
    Tier.MEDIUM: Priority.OUTCOME,
    Tier.SHORT: Priority.FINDING,
    Tier.ONE_LINE: Priority.OUTCOME_START,
}


def author_of(inputs: SummaryInput, span: Span, withdrawals: Withdrawals) -> Author:
    if inputs.overlay.corrected and span.range in inputs.overlay.corrected:
        return "person"
    insight = inputs.insights.get(span.key) if inputs.insights else None
    return "model" if insight and not withdrawals.touch(span, insight) else "code"


def telling(inputs: SummaryInput, span: Span, author: Author, tier: Tier) -> list[Line]:
    """All that `author` says of a span, at one length."""
    if author == "code":
        return [line for one in _excerpts(inputs, span) for line in _lines(inputs, one, tier)]
    if author == "person":
        label, text = "Summary, corrected by hand", inputs.overlay.corrected[span.range]
    else:
        label, text = "Summary", inputs.insights[span.key].summaries[tier - 1]
    return [Line(span.stop - 0.5, f"{label}: {one_line(text, _SUMMARY_BYTES[tier - 1])}")]


def _excerpts(inputs: SummaryInput, span: Span) -> list[Excerpt]:
    """The documents that were read in a span, unless their files were deleted by hand, and its messages."""
    documents = (
        one
        for one in inputs.conversation.ledger.dialogue.documents
        if span.start <= one.at < span.stop
        and not any(f"file:{path}" in inputs.overlay.hidden for path in one.paths)
    )
    return [*documents, *span.digest.excerpts]


def outcome_candidates(
    inputs: SummaryInput,
    spans: Sequence[Span],
    budget: int,
    withdrawals: Withdrawals,
    focus: Focus,
    shown: Collection[float],
) -> Iterator[Candidate]:
    """What came of the person's messages, newest first. Another part tells of those `shown`."""
    chosen = inputs.overlay.pinned | inputs.overlay.corrected.keys()
    pinned = {span for span in spans if span.range in chosen} if chosen else set()
    outcomes = _Outcomes(inputs, budget, focus, shown)
    told = {*spans[-_MOST_SPANS:], *pinned, *_focused(spans, focus)}
    for age, span in enumerate(sorted(told, key=attrgetter("number"), reverse=True)):
        author = author_of(inputs, span, withdrawals)
        if author == "code" and span not in pinned:
            yield from outcomes.of(span)
            continue
        for tier, priority in _SUMMARY_PRIORITIES.items():
            lines = [line for line in telling(inputs, span, author, tier) if line.at not in shown]
            if not lines:
                lines, tier = [Line(span.start, span.digest.routine)], Tier.ONE_LINE
            usual = worth(priority, age, inputs.risk(span)) + focus(lines[0].text)
            yield Candidate(
                Priority.PINNED if span in pinned else usual, Part.STORY, span, lines, span.number, tier
            )


class _Outcomes:
    """Proposes the agent's messages, given spans from the newest to the oldest."""

    def __init__(self, inputs: SummaryInput, budget: int, focus: Focus, shown: Collection[float]) -> None:
        self._inputs = inputs
        self._ledger = inputs.conversation.ledger
        self._room = budget * _BYTES_PER_TOKEN
        self._focus = focus
        self._shown = shown
        self._ages: Counter[Voice] = Counter()
        self._used: Counter[tuple[Voice, Tier]] = Counter()
        self._answered = {one.lengths[0].cites for one in self._ledger.quotes[-_MOST_SPANS:]}
        self._spoken = [one.at for one in self._ledger.quotes]
        self._turn_starts = [turn.start for turn in self._ledger.turns.all]
        self._next: Excerpt | None = None  # The message after the one in hand.
        self._next_closing: Excerpt | None = None

    def of(self, span: Span) -> Iterator[Candidate]:
        for one in reversed(_excerpts(self._inputs, span)):
            if one.lengths:
                boost, is_needed = self._focus(one.lengths[0].text), self._is_needed(one)
                if (boost or is_needed) and one.at not in self._shown:
                    yield from self._lengths(one, span, boost)
                self._next = one
                if is_needed and one.voice is Voice.CLOSING:
                    self._next_closing = one

    def _is_needed(self, one: Excerpt) -> bool:
        """A closing message sums up its turn. What came before it counts only while there is none."""
        size, closing = _size(one), self._next_closing
        summed_up = _size(closing) if closing and not self._is_answered(one, closing) else 0
        if one.voice is Voice.CLOSING:  # When reports wake an agent, it closes several turns for one request.
            return size >= min(summed_up, _TERSE)
        if one.voice is Voice.REPORT and summed_up:
            return summed_up < min(size, _TERSE)
        if one.voice is Voice.FINDING and summed_up and size > max(summed_up, 2 * _TERSE):
            return True  # The agent gave its account, made one more call, and then only signed off.
        turns = self._ledger.turns.all
        turn = turns[max(bisect_right(self._turn_starts, one.at) - 1, 0)] if turns else None
        if turn is None or turn.closing is None or (one.voice is Voice.REPORT and one.at > turn.closing):
            return True
        if one.voice is not Voice.FINDING:
            return False
        if any(0 < one.at - asked <= REPLY_WITHIN for asked in turn.asked[1:]):
            return True  # It answers what the person put in, which the closing message seldom goes back to.
        is_cut_short = one.at < max(turn.asked, default=0)
        return is_cut_short and (size > _TERSE or self._is_answered(one, self._next))

    def _is_answered(self, one: Excerpt, later: Excerpt | None) -> bool:
        """Whether the person spoke between two messages."""
        return later is None or bisect_left(self._spoken, one.at) < bisect_left(self._spoken, later.at)

    def _lengths(self, one: Excerpt, span: Span, boost: float) -> Iterator[Candidate]:
        age = self._ages[one.voice]
        self._ages[one.voice] += 1
        for tier, priority, share in _LENGTHS[one.voice]:
            has_options = tier is Tier.MEDIUM and one.lengths[0].key in self._answered
            has_room = boost or has_options or self._used[one.voice, tier] <= share * self._room
            if has_room and (lines := _lines(self._inputs, one, tier)):
                self._used[one.voice, tier] += sum(len(line.text) for line in lines)
                value = worth(priority, age, self._inputs.risk(span)) + boost
                is_whole = lines[0] == one.lengths[0]
                yield Candidate(
                    value, Part.STORY, one.at, lines, span.number, Tier.LONG if is_whole else tier
                )


def _size(one: Excerpt) -> int:
    return len(one.lengths[0].text)


def _lines(inputs: SummaryInput, one: Excerpt, tier: Tier) -> list[Line]:
    lines = [one.lengths[min(tier, Tier.SHORT) - 1]] if one.lengths else []
    keys = {f"file:{path}": posixpath.basename(path) for path in one.paths}
    files = {key: name for key, name in keys.items() if key not in inputs.overlay.hidden}
    if files and one.voice is not Voice.DOCUMENT:
        names = one_line(listed(list(dict.fromkeys(files.values())), _MOST_FILES), 400)
        return [*lines, Line(one.at + 0.5, f"Edited {names}", lists=tuple(files.items()))]
    return [] if one.voice is Voice.EDITS else lines


def _focused(spans: Sequence[Span], focus: Focus) -> list[Span]:
    def matches(span: Span) -> float:
        return sum(focus(one.lengths[0].text) for one in span.digest.excerpts if one.lengths)

    return nlargest(_FOCUSED_SPANS, reversed(spans[:-_MOST_SPANS]), key=matches) if focus.terms else []


def quote_candidates(
    inputs: SummaryInput, cut: int, budget: int, focus: Focus, shown: Collection[float]
) -> Iterator[Candidate]:
    """The person's messages before `cut`, newest first. The first of all sets the scene, and does not age."""
    quotes, room = inputs.conversation.ledger.quotes, budget * _BYTES_PER_TOKEN
    likely = _likely_lines(inputs, int(room * _LIKELY_SHARE))
    for quote, line in likely.items():
        if quote.at < cut and quote.at not in shown:
            yield _told(quote, line, Priority.LIKELY_RULE)
    for quote in _pinned_quotes(inputs):
        if quote.at < cut and quote.at not in shown:
            yield _told(quote, quote.lengths[1], Priority.PINNED)
    for age, quote in enumerate(reversed(quotes)):
        if room < 0 and not focus.terms:
            yield from _message(quotes[0], 0, focus, likely) if quotes[0].at not in shown else ()
            return
        if quote.at < cut and quote.at not in shown:
            room -= len(quote.lengths[0].text)
            yield from _message(quote, 0 if quote is quotes[0] else age / _SLOWER, focus, likely)
            if not quote.typed and age < _FRESH_MESSAGES:
                yield _told(quote, quote.lengths[-1], worth(Priority.OUTCOME_WHOLE, age))


def _pinned_quotes(inputs: SummaryInput) -> Iterator[Quote]:
    for span in inputs.conversation.sealed if inputs.overlay.pinned else ():
        if span.range in inputs.overlay.pinned:
            yield from inputs.conversation.ledger.quotes_in(span.start, span.stop)


def _message(quote: Quote, age: float, focus: Focus, likely: Collection[Quote]) -> Iterator[Candidate]:
    brief, usual, full = quote.lengths
    boost = focus(full.text)
    if brief == usual or quote not in likely:  # Else it would displace the sentences that were chosen.
        yield _told(quote, brief, worth(Priority.MESSAGE_START, age) + boost)
    if usual != brief:
        yield _told(quote, usual, worth(Priority.MESSAGE, age) + boost)
    if full != usual and (quote.typed or boost):
        yield _told(quote, full, worth(Priority.MESSAGE_WHOLE, age) + boost)


def _told(quote: Quote, line: Line, value: float) -> Candidate:
    outgrown = sum(len(line.text) > size for size in _SUMMARY_BYTES[1:])
    return Candidate(value, Part.STORY, quote.at, (line,), quote.span, Tier(Tier.ONE_LINE - outgrown))


def pointer_candidates(
    inputs: SummaryInput, shown: Collection[float], told: list[Candidate]
) -> Iterator[Candidate]:
    """Marks where the open request came, if the state quotes it and the story tells of work on it."""
    quoted = [one for one in inputs.conversation.ledger.quotes[-_MOST_SPANS:] if one.at in shown]
    for number, (quote, stop) in enumerate(
        zip(quoted, [*(one.at for one in quoted[1:]), math.inf], strict=False), 1
    ):
        if later := [one.worth for one in told if quote.at < one.lines[0].at < stop]:
            line = Line(quote.at, _POINTER.format(f"part {number} of " if len(quoted) > 1 else ""))
            yield _told(quote, line, max(later))


def _likely_lines(inputs: SummaryInput, room: int) -> dict[Quote, Line]:
    """For each message, the sentences likeliest to bind later work, as far as `room` goes."""
    dialogue = inputs.conversation.ledger.dialogue
    chosen: dict[int, list[Likely]] = {}
    for one in dialogue.likely:
        if (room := room - len(one.text.encode())) < 0:
            break
        chosen.setdefault(one.quote, []).append(one)
    quotes = dialogue.quotes
    return {quotes[at]: _only(quotes[at].lengths[1], tuple(kept)) for at, kept in chosen.items()}


@lru_cache(maxsize=512)
def _only(usual: Line, kept: tuple[Likely, ...]) -> Line:
    said = (one.text for one in sorted(kept, key=attrgetter("place")))
    text = indented(" […] ".join(["Person:", *said, ""]).rstrip())
    return usual._replace(text=text) if len(usual.text) > len(text) + _WORTH_CUTTING else usual
