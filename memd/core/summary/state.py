"""Where the work stands: exact facts as of now. Nothing here guesses at what is done, meant or next."""

from collections.abc import Iterator
from itertools import count

from memd.core.conversation.entries import Entry, JobKind, JobStatus, Kind, Origin, Tool
from memd.core.conversation.spans import entry_ref
from memd.core.extract.calls import POLLED, Work
from memd.core.extract.commands import Purpose, output_of, read_command
from memd.core.extract.runs import Run
from memd.core.extract.turns import Turn
from memd.core.memory.facts import Line, key_of
from memd.core.summary.budget import Candidate, Part, propose
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority
from memd.core.text.clipping import both_ends, short_paths, shorten
from memd.core.text.escaping import indented, one_line
from memd.core.text.paths import is_scratch, relative, resolved

_MOST_LINES = 40  # Of messages, todos or background work.
_MOST_DONE = 5
_TODOS_TO_AN_AGE = 12
_MOST_FAILURES = 4
_MOST_ACTIONS = 3
_LAST_ROUNDS = 4
_MOST_LAST_LINES = 10
_START_BYTES = 200
_PART_BYTES = 90
_LONG_BYTES = 4_000
_OUTPUT_BYTES = 400
_TODO_LABELS = {"in_progress": "Todo, in progress", "pending": "Todo", "completed": "Todo, ticked off"}

_Length = tuple[Priority, str]


class State:
    """The lines of the state. What the tail says word for word, from `cut` on, is left out."""

    def __init__(self, inputs: SummaryInput, cut: int) -> None:
        self.shown: set[float] = set()  # The entries that the story need not repeat.
        self.called: set[int] = set()  # The calls that it lists as the last.
        self._inputs = inputs
        self._ledger = ledger = inputs.conversation.ledger
        self._entries = inputs.conversation.entries
        self._cut = cut
        self._has_tail = cut < len(self._entries)
        self._turn = ledger.turns.all[-1] if ledger.turns.all else Turn(0)
        self._folder = ledger.place.folder or resolved(inputs.project)
        self._places = count()
        parts = (
            self._place,
            self._charge,
            self._request,
            self._todos,
            self._running,
            self._runs,
            self._ending,
        )
        self.candidates = [one for part in parts for one in part()]

    def _item(self, key: str, *lengths: _Length, age: float = 0, cites: str = "") -> Iterator[Candidate]:
        at = next(self._places)
        for priority, text in lengths:
            yield propose(priority, Part.STATE, Line(at, f"- {text}", key, cites), age=age)

    def _place(self) -> Iterator[Candidate]:
        place, project = self._ledger.place, resolved(self._inputs.project)
        for folder in dict.fromkeys(filter(None, [self._folder, *place.worktrees[-_MOST_ACTIONS:]])):
            text = f"{'Folder' if folder == self._folder else 'Worktree added by the agent'}: {folder}"
            if branch := place.branch_in(folder):
                text += f", on branch {branch}"
            if folder == self._folder and project not in ("", folder):
                text += f" (the session began in {project})"
            yield from self._item(f"place:{folder}", (Priority.PLACE, one_line(text, 600)))

    def _charge(self) -> Iterator[Candidate]:
        """A goal and a subagent's task hold from one turn to the next."""
        turns = self._ledger.turns
        for at, label in (turns.goal, "Goal"), (turns.task, "Task, as another agent gave it"):
            if at is not None:
                yield from self._message(at, label, Priority.REQUEST, Priority.REQUEST_WHOLE)

    def _request(self) -> Iterator[Candidate]:
        """All that was asked since the agent last ended a turn; failing that, what was asked last."""
        turn = next((turn for turn in reversed(self._ledger.turns.all) if turn.asked), None)
        if turn is None or (self._turn.ended and self._has_tail):
            return
        if turn.ended:
            label = "Last request (the agent ended a turn after it)"
        else:  # Some sources do not say whether a last message ends the turn.
            label = "Open request" if self._ledger.turns.reply is None else "Latest request"
        asked = [at for at in turn.asked if at < self._cut]
        for at in dict.fromkeys([*asked[:1], *asked[-_MOST_LINES:]]):
            if self._entries[at].kind is not Kind.TASK:
                yield from self._words(at, label)
            elif at != self._ledger.turns.task:
                yield from self._message(
                    at, f"{label}, from another agent", Priority.REQUEST, Priority.REQUEST_WHOLE
                )
            label = "Then"
        if not turn.ended and turn.asked[-1] >= self._cut:
            text = f"The request {'goes on' if asked else 'is'} in the messages that follow."
            yield from self._item("", (Priority.REQUEST, text))

    def _words(self, at: int, label: str) -> Iterator[Candidate]:
        self.shown.add(at)
        for quote in self._ledger.quotes_in(at, at + 1):
            first, *longer = (f"{label} [{entry_ref(at)}] — {line.text}" for line in quote.lengths)
            lengths = [(Priority.REQUEST, shorten(first, _START_BYTES)), (Priority.REQUEST, first)]
            lengths += [(Priority.REQUEST_WHOLE, text) for text in longer[:-1]]
            lengths += [(Priority.REQUEST_WHOLE if quote.typed else Priority.STATE_DETAIL, longer[-1])]
            yield from self._item(quote.lengths[0].key, *lengths, cites=quote.lengths[0].cites)

    def _message(self, at: int, label: str, start: Priority, whole: Priority) -> Iterator[Candidate]:
        if at < self._cut:
            self.shown.add(at)
            text = self._entries[at].text.strip()
            sizes = (start, _START_BYTES), (whole, _LONG_BYTES), (whole, len(text.encode()))
            lines = (
                (worth, indented(f"{label} [{entry_ref(at)}]: {both_ends(text, n)}")) for worth, n in sizes
            )
            yield from self._item(key_of("finding", self._entries[at].text), *lines)

    def _todos(self) -> Iterator[Candidate]:
        todos, at = self._ledger.todos.values(), self._ledger.todos_at
        left = [todo for todo in todos if todo.status in ("pending", "in_progress")][:_MOST_LINES]
        done = [todo for todo in todos if todo.status == "completed" and todo.title][-_MOST_DONE:]
        if not left:
            return
        turns = sum(turn.start > at and bool(turn.asked) for turn in self._ledger.turns.all)
        ago = f", {_counted(turns, 'request')} ago" if turns else ""
        yield from self._item(
            "todos", (Priority.TODO, f"The agent's todo list as last written [{entry_ref(at)}]{ago}:")
        )
        for todo in (todo for todo in todos if todo in left or todo in done):
            number = f" (#{one_line(todo.id, 40)})" if todo.id else ""
            text = f"{_TODO_LABELS[todo.status]}{number}: {one_line(todo.title, 240) or '(not named here)'}"
            priority, age = (Priority.TODO, left.index(todo)) if todo in left else (Priority.STATE_DETAIL, 0)
            yield from self._item(
                f"todo:{todo.title or todo.id}", (priority, text), age=age / _TODOS_TO_AN_AGE
            )

    def _running(self) -> Iterator[Candidate]:
        for work in list(filter(self._is_live, self._ledger.calls.work.values()))[-_MOST_LINES:]:
            job, about = work.job, one_line(short_paths(work.call.subject[:400]), 140)
            label = "Idle" if job.status is JobStatus.IDLE else "Running"
            label += " when last polled" if job.kind in POLLED else ""
            text = f"{label} [{entry_ref(work.at)}]: {job.kind} {one_line(job.id, 80)}"
            text += f" ({about})" if about else ""
            yield from self._item(f"agent:{job.id}", (Priority.RUNNING, text))

    def _is_live(self, work: Work) -> bool:
        job, call = work.job, work.call
        if job.status is JobStatus.ENDED or (
            job.seconds and self._entries[-1].time > call.time + job.seconds
        ):
            return False
        if job.kind not in POLLED:
            return True
        # The end of polled work is often not recorded. Left over from a turn, only a server lasts.
        command = read_command(call.subject, call.workdir or call.folder)
        if self._turn.ended or work.at < self._turn.start:
            return job.kind is JobKind.PROCESS and command.purpose is Purpose.OTHER
        later = (check for run in self._ledger.runs.checks if run.at > work.at for check in run.newest_of)
        return not any(check.covers(own) for check in later for own in command.checks)

    def _runs(self) -> Iterator[Candidate]:
        """The last result of each kind of check in each folder, other open failures, and the last commit."""
        runs = self._ledger.runs
        checks = [  # What was tried in a scratch copy matters only for its turn.
            run
            for run in runs.checks
            if run.at >= self._turn.start or not is_scratch(run.outcome.command.folder, self._folder)
        ]
        kinds = {(check.purpose, check.folder): run for run in checks for check in run.newest_of}
        newest = sorted(set(kinds.values()), key=lambda run: run.at)[-_MOST_FAILURES:]
        failed = [run for run in checks if run.outcome.failed][-_MOST_FAILURES:]
        actions = list(runs.actions.values())[-_MOST_ACTIONS:]
        shown = sorted({*newest, *failed, *actions}, key=lambda run: run.at)
        for place, run in enumerate(shown, 1):
            self.shown.add(run.at)
            if (ended := run.outcome).key not in self._inputs.overlay.hidden:
                label, command = self._label(run), ended.subject
                start = f"{label}: `{shorten(command, _PART_BYTES)}` {shorten(ended.result, _PART_BYTES)}"
                lengths = (Priority.CHECK, start), (Priority.LAST_ROUNDS, f"{label}: {ended}")
                yield from self._item(ended.key + self._elsewhere(run), *lengths, age=len(shown) - place)

    def _label(self, run: Run) -> str:
        edits = self._ledger.files.edits - run.edits
        ago = f", {_counted(edits, 'edit')} ago" if edits else ""
        label = "Last run of this check" if run.newest_of else "Version control"
        return f"{label} [{entry_ref(run.at)}]{self._elsewhere(run)}{ago}"

    def _elsewhere(self, run: Run) -> str:
        folder = run.outcome.command.folder
        return "" if folder in ("", self._folder) else f" in {one_line(relative(folder, self._folder), 200)}"

    def _ending(self) -> Iterator[Candidate]:
        """With no tail to show what is under way: the message that closed the turn, or the last rounds."""
        if self._has_tail:
            return
        reply = self._ledger.turns.reply
        if (closing := self._turn.closing if reply is None else reply) is not None:
            yield from self._message(
                closing, "The agent's last message", Priority.LAST_ROUNDS, Priority.STATE_DETAIL
            )
            return
        start = max([self._turn.start, *self._inputs.conversation.rounds.starts[-_LAST_ROUNDS:][:1]])
        recent = {at: self._entries[at] for at in range(start, len(self._entries))}
        results = {entry.call: entry for entry in recent.values() if entry.kind is Kind.RESULT}
        acts = [at for at, one in recent.items() if one.origin is Origin.ASSISTANT and _is_telling(one)]
        for age, at in reversed(list(enumerate(reversed(acts[-_MOST_LAST_LINES:])))):
            entry = recent[at]
            if entry.kind is Kind.TEXT:
                yield from self._message(
                    at, "Last rounds, the agent said", Priority.LAST_ROUNDS, Priority.STATE_DETAIL
                )
            elif not any(f"file:{path}" in self._inputs.overlay.hidden for path in entry.paths):
                call = self.call(entry, results.get(entry.call))
                self.called.add(at)
                text = f"Last rounds, the agent called [{entry_ref(at)}]: {call}"
                lengths = (Priority.LAST_ROUNDS, shorten(text, _START_BYTES)), (Priority.STATE_DETAIL, text)
                yield from self._item(key_of("progress", text), *lengths, age=age)

    def call(self, call: Entry, result: Entry | None) -> str:
        """A call and what came of it, on one line."""
        files = ", ".join(relative(path, self._folder) for path in call.paths)
        asked = one_line(
            f"{call.name} {files or short_paths((call.subject or call.text)[:600])}", _START_BYTES
        )
        if result is None:
            return f"{asked} → no result yet"
        if call.paths and not result.failed:
            return f"{asked} → {'read' if call.tool is Tool.READ else 'done'}"
        output = short_paths(" ".join(both_ends(output_of(result), _OUTPUT_BYTES).split()))
        return f"{asked} → {'error: ' * result.failed}{one_line(output, 2 * _OUTPUT_BYTES) or 'no output'}"


def _is_telling(entry: Entry) -> bool:
    return entry.kind is not Kind.THINKING and entry.tool is not Tool.TODO


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
