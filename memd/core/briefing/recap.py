"""A recap: the little that later sessions are told of a session, so that none of them has to load it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from memd.core.briefing.carried import SessionRules, rules_left_by
from memd.core.conversation.entries import Entry, Kind, Origin, Tool
from memd.core.extract.digest import without_announcement
from memd.core.extract.files import Change, File
from memd.core.extract.quotes import REPLY_WITHIN, Quote
from memd.core.extract.rules import unbulleted
from memd.core.handover.handover import Heading
from memd.core.memory.facts import Line, key_of
from memd.core.summary.handover import edited_topics
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.abridging import abridge, blocks
from memd.core.text.clipping import both_ends, listed, short_paths
from memd.core.text.escaping import inert, one_line
from memd.core.text.paths import is_scratch, relative, resolved
from memd.core.text.sentences import sentences
from memd.core.text.terms import topic

_TITLE_BYTES = 90
_TELLING_WORDS = 3  # A message with fewer that say what it is about, such as "commit it", names no work.
_TASK_WORDS = 5
_MOST_LOOKED_AT = 12  # Messages for a title, and turns for the last work.
_SHORT_SESSION = 40  # Entries.
_LEAST_STEPS = 3
_LAST_ENTRIES = 40
_ACCOUNT_BYTES = 500
_MOST_FILES = 5
_MOST_FAILURES = 2
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,400}\)")
_MARKUP = re.compile(r"^(?:#{1,6} |<[\w-]{1,30}>)")


class _Length(NamedTuple):
    """How much is told of where a session stopped."""

    requests: int  # Earlier ones, and those put in between the first and last message of the last turn.
    message_bytes: int
    closing_bytes: int
    todos: int
    has_details: bool


_LENGTHS = _Length(1, 170, 300, 2, False), _Length(2, 300, 800, 5, True), _Length(4, 520, 1_700, 8, True)


class _Exchange(NamedTuple):
    """A turn that the person began, with any that reports woke after it."""

    entries: range
    quotes: list[Quote]  # Those that have words to show.
    closing: int | None


class Recap(Struct, frozen=True, omit_defaults=True):
    """It is stored as declared, so a field may be added, with a default, but never renamed."""

    title: str = ""
    is_work: bool = False  # More than a greeting or a passing question.
    time: float = 0.0  # Of the last thing said or done, if the host gives times.
    branch: str = ""
    lengths: tuple[tuple[str, ...], ...] = ()  # Where it stopped, as lines, at each length from the shortest.
    rules: SessionRules = SessionRules()


def recap_of(inputs: SummaryInput) -> Recap:
    """It reads only the two ends of the conversation."""
    if not inputs.conversation.entries:
        return Recap()
    reading, place = _Reading(inputs), inputs.conversation.ledger.place
    return Recap(
        title=reading.title(),
        is_work=reading.is_work(),
        time=max((entry.time for _, entry in reading.last if entry.origin is not Origin.INJECTED), default=0),
        branch=one_line(place.branch_in(reading.folder), 120),
        lengths=tuple(tuple(reading.lines(length)) for length in _LENGTHS),
        rules=rules_left_by(inputs),
    )


class _Reading:
    """What a session was about and where it stopped, by its records alone, without what was deleted."""

    def __init__(self, inputs: SummaryInput) -> None:
        self._inputs = inputs
        self._entries = entries = inputs.conversation.entries
        self._ledger = ledger = inputs.conversation.ledger
        self._withdrawals = Withdrawals(inputs.overlay)
        self.folder = ledger.place.folder or resolved(inputs.project)
        self.asked_at = ledger.quotes[-1].at if ledger.quotes else 0
        first = max(len(entries) - _LAST_ENTRIES, 0)
        self.last = list(enumerate(entries[first:], first))
        self._last_said = max((at for at, entry in self.last if _is_message(entry)), default=-1)
        self._exchanges = list(self._last_exchanges())

    def is_work(self) -> bool:
        entries, ledger = self._entries, self._ledger
        if ledger.files.edits or ledger.todos or ledger.plan or len(entries) > _SHORT_SESSION:
            return True
        asked = [self._without_rules(one.text[:2_000]) for one in entries if one.origin is Origin.PERSON]
        sizes = [len(topic(text)) for text in asked]
        calls = sum(entry.kind is Kind.CALL for entry in entries)
        is_unanswered = not any(entry.origin is Origin.ASSISTANT for entry in entries)
        steps = calls + sum(size >= _TELLING_WORDS for size in sizes)
        is_begun = bool(calls or is_unanswered or ledger.dialogue.rules)
        return steps >= _LEAST_STEPS or (is_begun and max(sizes, default=0) >= _TASK_WORDS)

    def title(self) -> str:
        """The first sentence that says what the work is about; failing that, the first."""
        ledger = self._ledger
        places = (quote.at for quote in ledger.quotes[:_MOST_LOOKED_AT] if self._words(quote))
        first = ""
        for at in places if ledger.turns.task is None else [ledger.turns.task]:
            if len(topic(opening := self._opening(self._entries[at]))) >= _TELLING_WORDS:
                return one_line(opening, _TITLE_BYTES)
            first = first or opening
        return one_line(first, _TITLE_BYTES)

    def lines(self, length: _Length) -> Iterator[str]:
        yield from self._account() if length.has_details else ()
        if self._exchanges:
            yield from self._earlier(self._exchanges, length)
            yield from self._requests(self._exchanges[0].quotes, length)
        yield from self._stop(length.closing_bytes)
        yield from self._todos(length.todos)
        yield from (*self._failures(), *self._actions(), *self._files()) if length.has_details else ()

    def _opening(self, entry: Entry) -> str:
        if entry.kind in (Kind.ANSWER, Kind.REFUSAL, Kind.DOCUMENT):
            return ""
        text = short_paths(_LINK.sub(r"\1", self._without_rules(entry.text[:2_000])))
        said = [_MARKUP.sub("", unbulleted(sentence)) for sentence in sentences(text)]
        said = [sentence for sentence in said if any(map(str.isalnum, sentence))]
        for count in range(1, len(said) + 1):
            if len(topic(opening := " ".join(said[:count]))) >= _TELLING_WORDS:
                return opening
        return " ".join(said)

    def _without_rules(self, text: str) -> str:
        """A rule is given as one, while it holds. Quoted in a request, it would outlive its reversal."""
        for rule in self._ledger.dialogue.rules:
            text = text.replace(rule, "").replace(_squashed(rule), "")
        return text

    def _words(self, quote: Quote) -> str:
        """A message with its label, on one line. Empty if it was deleted, or holds only rules."""
        for line in self._withdrawals.lines([quote.lengths[1]]):
            text = _squashed(short_paths(_LINK.sub(r"\1", self._without_rules(_squashed(line.text)))))
            return "" if text.endswith(("Person:", "”):")) else text
        return ""

    def _names_work(self, quote: Quote) -> bool:
        """Whether a message says what is wanted without leaning on what came before it."""
        entry = self._entries[quote.at]
        is_reply = entry.kind in (Kind.ANSWER, Kind.REFUSAL) or quote.lengths[0].cites
        return not is_reply and len(topic(entry.text[:1_000])) >= _TASK_WORDS

    def _last_exchanges(self) -> Iterator[_Exchange]:
        """Newest first."""
        stop, closing = len(self._entries), None
        for turn in reversed(self._ledger.turns.all[-_MOST_LOOKED_AT:]):
            closing = turn.closing if closing is None else closing
            if turn.asked:
                quotes = self._ledger.quotes_in(turn.start, stop)
                quotes = [*quotes[:1], *quotes[1:][-_MOST_LOOKED_AT:]]
                yield _Exchange(range(turn.start, stop), list(filter(self._words, quotes)), closing)
                stop, closing = turn.start, None

    def _earlier(self, exchanges: list[_Exchange], length: _Length) -> Iterator[str]:
        """Back to the last exchange that named the work or changed a file, if that is near.

        None is left out on the way, since any of them may have undone the one before.
        """
        last_edit = max((file.changed for _, file in self._changed()), default=-1)
        named = [age for age, one in enumerate(exchanges) if any(map(self._names_work, one.quotes))]
        edited = [age for age, one in enumerate(exchanges) if last_edit in one.entries]
        depth = max((age for age in (*named[:1], *edited) if age <= length.requests), default=1)
        for _, quotes, closing in reversed(exchanges[1 : depth + 1]):
            if quotes:
                yield f"Earlier — {_clipped(self._words(quotes[0]), length.message_bytes)}"
            if quotes and closing is not None:
                yield from self._said("What the agent answered then", closing, length.message_bytes)

    def _requests(self, quotes: list[Quote], length: _Length) -> Iterator[str]:
        """The person's messages in the last turn. One that was put in along the way has its reply."""
        named = list(filter(self._names_work, quotes[1:-1]))[-length.requests :]
        for quote in dict.fromkeys([*quotes[:1], *named, *quotes[-1:]]):
            label = "Last message" if quote is quotes[-1] else "In the last turn"
            yield f"{label} — {_clipped(self._words(quote), length.message_bytes)}"
            if quote is not quotes[0] and (reply := self._reply_to(quote)) is not None:
                yield from self._said("The agent's reply", reply, length.message_bytes)

    def _reply_to(self, quote: Quote) -> int | None:
        """What the agent said at once, unless it only announced a call, or is told anyway as the last."""
        for at in range(quote.at + 1, min(quote.at + 1 + REPLY_WITHIN, len(self._entries))):
            if _is_message(entry := self._entries[at]):
                return at if at != self._last_said and without_announcement(entry.text) else None
        return None

    def _stop(self, size: int) -> Iterator[str]:
        turns = self._ledger.turns
        turn = turns.all[-1] if turns.all else None
        since = [(at, one) for at, one in self.last if at > self.asked_at and one.origin is Origin.ASSISTANT]
        closing = turn.closing if turn and turns.reply is None else turns.reply
        if closing is not None:
            yield from self._said("The agent's last message", closing, size)
        elif not since:
            yield "No answer to that is recorded."
        else:
            calls = [entry for _, entry in since if entry.kind is Kind.CALL and entry.tool is not Tool.TODO]
            step = f" Its last step: {self._step(calls[-1])}" if calls else ""
            if self._last_said > self.asked_at:
                yield from self._said("The agent, while at work on that", self._last_said, size // 2)
            yield f"The record ends in the middle of the agent's turn.{step}"

    def _said(self, label: str, at: int, size: int) -> Iterator[str]:
        entry = self._entries[at]
        text = _squashed(short_paths(abridge(blocks(entry.text), size)))
        line = Line(0, f"{label}: {both_ends(inert(text), size + size // 4)}", key_of("finding", entry.text))
        yield from (kept.text for kept in self._withdrawals.lines([line]) if text)

    def _step(self, call: Entry) -> str:
        paths = [path for path in call.paths if f"file:{path}" not in self._inputs.overlay.hidden]
        about = ", ".join(relative(path, self.folder) for path in paths) if call.paths else call.subject
        results = [one for _, one in self.last if one.kind is Kind.RESULT and one.call == call.call]
        outcome = "no result recorded" if not results else "failed" if results[-1].failed else "done"
        if outcome == "failed" and results[-1].exit_code is None:  # The person may have refused it.
            outcome = f"answered “{one_line(results[-1].text[:400], 100)}”"
        return f"{one_line(f'{call.name} {short_paths(about[:600])}', 140)} ({outcome})"

    def _todos(self, most: int) -> Iterator[str]:
        """A list that the agent has left alone through later requests no longer says what is open."""
        ledger, withdrawn = self._ledger, self._withdrawals.withdrawn
        later = sum(turn.start > ledger.todos_at and bool(turn.asked) for turn in ledger.turns.all[-3:])
        left = [
            one_line(todo.title, 110)
            for todo in ledger.todos.values()
            if todo.status in ("pending", "in_progress") and todo.title
            if f"todo:{todo.title}" not in withdrawn
        ]
        if left and later <= 1:
            when = ", as written before the last request" * later
            more = f"; and {len(left) - most} more" * (len(left) > most)
            yield f"Not ticked off on the agent's todo list{when}: {'; '.join(left[:most])}{more}"

    def _failures(self) -> Iterator[str]:
        """Checks that failed, with no edit and no other run of them since."""
        failed = [
            run.outcome
            for run in self._ledger.runs.checks
            if run.outcome.failed and run.edits == self._ledger.files.edits and run.at > self.asked_at
            if run.outcome.key not in self._withdrawals.withdrawn
        ]
        for outcome in failed[-_MOST_FAILURES:]:
            yield f"Last run of this check: {one_line(str(outcome), 240)}"

    def _actions(self) -> Iterator[str]:
        """The last commit and the last push."""
        actions = self._ledger.runs.actions
        for run in dict.fromkeys(run for name, run in actions.items() if name in ("git commit", "git push")):
            if run.outcome.key not in self._withdrawals.withdrawn:
                edits = self._ledger.files.edits - run.edits
                yield f"Version control (edits since: {edits}): {one_line(str(run.outcome), 240)}"

    def _changed(self) -> Iterator[tuple[str, File]]:
        for path, file in self._ledger.files.changed.items():
            if file.changed >= 0 and not is_scratch(path, self.folder) and "/.git/" not in path:
                yield path, file

    def _files(self) -> Iterator[str]:
        paths = [
            relative(path, self.folder) + " (deleted)" * (file.change is Change.DELETED)
            for path, file in sorted(self._changed(), key=lambda item: -item[1].changed)
            if f"file:{path}" not in self._withdrawals.withdrawn
        ]
        if paths:
            yield f"Files changed, latest first: {one_line(short_paths(listed(paths, _MOST_FILES)), 600)}"

    def _account(self) -> Iterator[str]:
        """A model's word on the goal, and on what remains if the agent has done nothing since."""
        if not (handover := self._inputs.handover) or handover.seen <= self.asked_at:
            return
        is_current = handover.seen >= self.last[0][0] and not any(
            entry.kind is Kind.CALL for at, entry in self.last if at >= handover.seen
        )
        for one in edited_topics(handover, self._inputs.overlay):
            if one.title == Heading.GOAL or (one.title == Heading.REMAINING and is_current):
                yield f"{one.title}, by a model: {one_line(' '.join(one.points), _ACCOUNT_BYTES)}"


def _is_message(entry: Entry) -> bool:
    return (entry.origin, entry.kind) == (Origin.ASSISTANT, Kind.TEXT) and bool(entry.text.strip())


def _clipped(message: str, size: int) -> str:
    """The agent's words in a label must not crowd out the person's."""
    label, mark, words = message.partition("”): ")
    if not mark:
        return both_ends(message, size)
    return f"{both_ends(label, size * 2 // 3)}{mark}{both_ends(words, size)}"


def _squashed(text: str) -> str:
    return " ".join(text.split())
