"""What code knows exactly about a session, gathered from its entries."""

from bisect import bisect_left, insort
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind, Origin, Todo, Tool
from memd.core.extract.commands import Calls, Outcome, outcome, output_of
from memd.core.extract.documents import content, outline, pointed_to
from memd.core.extract.files import File, Files
from memd.core.extract.quotes import Quote, quote
from memd.core.extract.rules import find_reversals, find_rules, strength
from memd.core.extract.turns import Turns

_MOST_FAILURES = 8
_MOST_COMMANDS = 200
_BRIEF_BYTES = (400, 1_600, 6_000)


class Rule(NamedTuple):
    text: str
    at: int
    span: int
    strength: float
    reversed_by: tuple[str, ...] = ()


class Run(NamedTuple):
    outcome: Outcome
    at: int
    span: int
    edits: int  # How many edits the session had made by then.
    times: int


class Brief(NamedTuple):
    """A file or ticket that the person pointed to and the agent then read. It is often the task itself."""

    name: str
    paths: tuple[str, ...]
    at: int
    span: int
    outlines: tuple[str, ...]  # Shortest first.


class Ledger:
    def __init__(self) -> None:
        self.quotes: list[Quote] = []
        self.binding: list[Quote] = []  # Those that may hold a rule which `rules` lacks, likeliest first.
        self.rules: dict[str, Rule] = {}  # By text, in the order in which they were last said.
        self.turns = Turns()
        self.files = Files()
        self.edits = 0
        self.read: dict[str, int] = {}  # Path to the index of its latest read, oldest first.
        self.runs: dict[str, Run] = {}  # The last run of each command, oldest first.
        self.latest: dict[str, Run] = {}  # The last run for each purpose, oldest first.
        self.failing: dict[str, Run] = {}  # Commands that failed and have not been seen to work since.
        self.todos: dict[str, Todo] = {}
        self.todos_at = -1  # The index at which they last changed.
        self.agents: dict[str, str] = {}  # The task of each subagent or background job still running.
        self.skills: dict[str, str] = {}  # Name to body, oldest first.
        self.plan = ""
        self.briefs: dict[str, Brief] = {}  # By name, oldest first.
        self._calls = Calls()
        self._reply = ""  # The agent's last message, if it has done nothing since.

    def add(self, entry: Entry, index: int, ref: str) -> None:
        span = int(ref[1:])
        self.turns.add(entry, index)
        if entry.origin is Origin.PERSON:
            self._add_words(entry, index, span)
        elif entry.kind is Kind.CALL:
            self._add_call(entry, index)
        elif entry.kind is Kind.RESULT:
            self._add_result(entry, index, span)
        elif entry.origin is Origin.ASSISTANT:
            self.files.mention(entry.text, index)
            if entry.kind is Kind.TEXT:
                self._reply = entry.text
        elif entry.kind is Kind.SKILL:
            self.skills.pop(entry.name, None)
            self.skills[entry.name] = entry.text
        elif entry.kind is Kind.PLAN:
            self.plan = entry.text
            self.quotes.append(quote(entry, index, span))
            self.files.mention(entry.text, index)
        elif entry.kind is Kind.REPORT:
            self.agents.pop(entry.agent, None)

    def quotes_in(self, start: int, stop: int) -> list[Quote]:
        first, last = (bisect_left(self.quotes, at, key=lambda quote: quote.at) for at in (start, stop))
        return self.quotes[first:last]

    def _add_words(self, entry: Entry, index: int, span: int) -> None:
        call = self._calls.behind(entry)
        refused = f"{call.name} {call.subject or ' '.join(call.paths)}" if call else ""
        self.quotes.append(quote(entry, index, span, self._reply, refused))
        if self.quotes[-1].binds:
            insort(self.binding, self.quotes[-1], key=lambda quote: -quote.binds)
        self._reply = ""
        self.files.mention(entry.text, index)
        reversals = find_reversals(entry.text, list(self.rules))
        said = {*find_rules(entry.text), *(later for _, later in reversals)}
        for text in sorted(said, key=lambda text: (entry.text.find(text), text)):
            self.rules.pop(text, None)
            self.rules[text] = Rule(text, index, span, strength(text))
        for text, later in reversals:
            rule = self.rules[text]
            if later != text and later not in rule.reversed_by:
                self.rules[text] = rule._replace(reversed_by=(*rule.reversed_by, later))

    def _add_call(self, call: Entry, index: int) -> None:
        self._calls.add(call)
        if call.tool is not Tool.TODO:
            self._reply = ""
        self.files.add_call(call, index)
        self._add_todos(call.todos, index)
        if call.tool is Tool.READ:
            for path in call.paths:
                self.read.pop(path, None)
                self.read[path] = index

    def _add_result(self, result: Entry, index: int, span: int) -> None:
        self._add_todos(result.todos, index)
        if result.agent:
            started = self._calls.behind(result)
            self.agents[result.agent] = started.subject if started else ""
        if (call := self._calls.ended_by(result)) is None:
            return
        self.files.add_result(call, result, index)
        if call.tool in (Tool.EDIT, Tool.WRITE) and not result.failed:
            self.edits += 1
        elif call.tool is Tool.SHELL:
            self._add_run(outcome(call.subject, result), index, span)
        if self.quotes and not result.failed and (name := pointed_to(self.quotes[-1].words, call)):
            self._add_brief(name, call, result, index, span)

    def _add_brief(self, name: str, call: Entry, result: Entry, index: int, span: int) -> None:
        asked = self.quotes[-1].at
        rewritten = any(self.files.changed.get(path, File()).changed > asked for path in call.paths)
        read_already = name in self.briefs and self.briefs[name].at > asked
        if not (rewritten or read_already) and (text := content(output_of(result))).strip():
            self.briefs.pop(name, None)
            outlines = tuple(outline(text, size) for size in _BRIEF_BYTES)
            self.briefs[name] = Brief(name, call.paths, index, span, outlines)

    def _add_run(self, ended: Outcome, index: int, span: int) -> None:
        command = ended.command
        if command.purpose == "look":
            return
        before = self.runs.pop(command.shown, None)
        run = self.runs[command.shown] = Run(
            ended, index, span, self.edits, before.times + 1 if before else 1
        )
        self.latest.pop(command.purpose, None)
        self.latest[command.purpose] = run
        self.failing = {
            shown: old for shown, old in self.failing.items() if not command.repeats(old.outcome.command)
        }
        if ended.failed:
            self.failing[command.shown] = run
        for kept, most in (self.failing, _MOST_FAILURES), (self.runs, _MOST_COMMANDS):
            if len(kept) > most:
                del kept[next(iter(kept))]

    def _add_todos(self, todos: tuple[Todo, ...], index: int) -> None:
        self.todos_at = index if todos else self.todos_at
        if todos and not todos[0].id:
            self.todos = {todo.title: todo for todo in todos}
            return
        for todo in todos:
            old = self.todos.get(todo.id, Todo(f"task {todo.id}", "pending"))
            self.todos[todo.id] = Todo(todo.title or old.title, todo.status or old.status, todo.id)
