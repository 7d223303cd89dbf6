"""What code knows exactly about a session, gathered from its entries."""

from bisect import bisect_left, insort
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind, Origin, Todo, Tool
from memd.core.extract.calls import Calls
from memd.core.extract.commands import output_of
from memd.core.extract.documents import content, outline, pointed_to
from memd.core.extract.files import File, Files
from memd.core.extract.quotes import Quote, quote
from memd.core.extract.rules import find_reversals, find_rules, strength
from memd.core.extract.runs import Place, Runs
from memd.core.extract.turns import Turns

_BRIEF_BYTES = (400, 1_600, 6_000)


class Rule(NamedTuple):
    text: str
    at: int
    span: int
    strength: float
    reversed_by: tuple[str, ...] = ()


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
        self.calls = Calls()
        self.runs = Runs()
        self.place = Place()
        self.read: dict[str, int] = {}  # Path to the index of its latest read, oldest first.
        self.todos: dict[str, Todo] = {}
        self.todos_at = -1  # The index at which they last changed.
        self.skills: dict[str, str] = {}  # Name to body, oldest first.
        self.plan = ""
        self.briefs: dict[str, Brief] = {}  # By name, oldest first.
        self._reply = ""  # The agent's last message, if it has done nothing since.

    def add(self, entry: Entry, index: int, ref: str) -> None:
        span = int(ref[1:])
        self.turns.add(entry, index)
        self.place.add(entry)
        if entry.origin is Origin.PERSON:
            self._add_words(entry, index, span)
        elif entry.kind is Kind.CALL:
            self._add_call(entry, index)
        elif entry.kind is Kind.RESULT or entry.jobs:
            self._add_result(entry, index, span)
        elif entry.origin is Origin.ASSISTANT:
            if entry.kind is Kind.TEXT:
                self._reply = entry.text
        elif entry.kind is Kind.SKILL:
            self.skills.pop(entry.name, None)
            self.skills[entry.name] = entry.text
        elif entry.kind is Kind.PLAN:
            self.plan = entry.text
            self.quotes.append(quote(entry, index, span))

    def quotes_in(self, start: int, stop: int) -> list[Quote]:
        first, last = (bisect_left(self.quotes, at, key=lambda quote: quote.at) for at in (start, stop))
        return self.quotes[first:last]

    def _add_words(self, entry: Entry, index: int, span: int) -> None:
        call = self.calls.behind(entry)
        refused = f"{call.name} {call.subject or ' '.join(call.paths)}" if call else ""
        self.quotes.append(quote(entry, index, span, self._reply, refused))
        if self.quotes[-1].binds:
            insort(self.binding, self.quotes[-1], key=lambda quote: -quote.binds)
        self._reply = ""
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
        self.calls.add(call)
        if call.tool is not Tool.TODO:
            self._reply = ""
        self.files.add_call(call)
        if call.tool is Tool.READ:
            for path in call.paths:
                self.read.pop(path, None)
                self.read[path] = index

    def _add_result(self, result: Entry, index: int, span: int) -> None:
        earlier = self.calls.output_before(result)
        if (call := self.calls.ended_by(result, index)) is None:
            return
        self.files.add_result(call, result, index)
        if not result.failed:
            self._add_todos(call.todos + result.todos, index)
        if call.tool is Tool.SHELL:
            self.runs.add(call, result, earlier, index, self.files.edits)
            self.place.add_command(call, result)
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

    def _add_todos(self, todos: tuple[Todo, ...], index: int) -> None:
        self.todos_at = index if todos else self.todos_at
        if todos and not todos[0].id:
            self.todos = {todo.title: todo for todo in todos}
            return
        for todo in todos:
            old = self.todos.get(todo.id, Todo("", "pending"))
            self.todos[todo.id] = Todo(todo.title or old.title, todo.status or old.status, todo.id)
