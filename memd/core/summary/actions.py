"""The calls of tools that memd does not know: enough of each that the agent will not make it twice."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from memd.core.conversation.spans import entry_ref
from memd.core.extract.actions import Action, Described
from memd.core.extract.fields import TEXT, Field, is_wanted, rank
from memd.core.memory.facts import Line
from memd.core.summary.budget import Candidate, Focus, Part, Tier
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority, worth
from memd.core.text.clipping import both_ends, shorten
from memd.core.text.escaping import inert, one_line

_LEAST_ROW_TOKENS = 6
_BYTES_PER_TOKEN = 3
_DETAIL_SHARE = 0.3  # Of a budget, the most for one tool's calls at more than the least length.
_SIDE_SHARE = 0.025  # The same in a coding session, whose story says what mattered.
_ROWS_TO_AN_AGE = 10
_MOST_SHARED = 4
_TABLE_ROWS = 6
_WORD = re.compile(r"[A-Z]?[a-z]+")
_READING_VERBS = frozenset(
    {"get", "list", "search", "find", "read", "fetch", "lookup", "look", "query", "view", "show", "describe"}
)
_CHANGING_VERBS = frozenset(
    {"add", "create", "delete", "drop", "remove", "run", "save", "send", "set", "update"}
)
_PLAIN = re.compile(r"[^\s|→“”]+|\[[^|→]*[]…]")


class _Length(NamedTuple):
    """The most arguments and result fields in a row, and the most bytes of each value."""

    arguments: int
    results: int
    size: int


_LEAST, _BRIEF = _Length(2, 1, 60), _Length(5, 2, 90)  # Of an action.
_USUAL, _FULL = _Length(10, 7, 220), _Length(24, 14, 700)
_ASKED, _FOUND = _Length(4, 0, 90), _Length(6, 7, 300)  # Of a lookup.


def action_candidates(
    inputs: SummaryInput, covered: range, budget: int, focus: Focus, lookups: bool = True
) -> Iterator[Candidate]:
    """For each tool: how often it was called, then ever more of its calls, then more about each."""
    ledger = inputs.conversation.ledger
    actions = ledger.actions
    first, last = (
        bisect_left(actions.calls, at, key=lambda call: call[1].at) for at in (covered.start, covered.stop)
    )
    by_tool: dict[str, list[Action]] = {}
    for name, action in actions.calls[first:last]:
        if name:
            by_tool.setdefault(name, []).append(action)
    is_coding = bool(ledger.files.changed or ledger.files.seen or ledger.runs.commands)
    turns = ledger.turns.all
    open_from = turns[-1].start if turns and not turns[-1].ended else covered.stop
    for place, (name, calls) in enumerate(by_tool.items()):
        described = actions.tools[name]
        reads = _likely_reads(name) if described.read_only is None else described.read_only
        if reads and not lookups:
            continue
        since = f" since [{entry_ref(covered.start)}]" if covered.start else ""
        tool = _Tool(one_line(name, 80), described, calls, since, budget, open_from, is_coding)
        for priority, age, texts in tool.lookups() if reads else tool.actions():
            # Tools that may have changed something come first.
            lines = [Line(reads + (place + at / len(texts)) / len(by_tool), t) for at, t in enumerate(texts)]
            tier = Tier.LEFT_OUT if not reads and len(texts) <= len(calls) else Tier.LONG
            yield Candidate(worth(priority, age) + focus(" ".join(texts)), Part.ACTIONS, name, lines, 0, tier)


def _likely_reads(name: str) -> bool:
    """A guess, which only ranks."""
    words = [word.lower() for word in _WORD.findall(name.rpartition("__")[2])]
    return (
        not _READING_VERBS.isdisjoint(words[:2])
        and words[0] not in _CHANGING_VERBS
        and not {"and", "or"} & set(words)
    )


_Proposal = tuple[Priority, float, list[str]]


class _Tool:
    """One tool's calls, at each length."""

    def __init__(
        self,
        name: str,
        described: Described,
        calls: list[Action],
        since: str,
        budget: int,
        open_from: int,
        is_coding: bool,
    ) -> None:
        self._name, self._described, self._since = name, described, since
        self._open_from = open_from
        self._count = len(calls)
        self._calls = calls[-(budget // _LEAST_ROW_TOKENS + 1) :]
        self._room = budget * _BYTES_PER_TOKEN * (_SIDE_SHARE if is_coding else _DETAIL_SHARE)
        self._is_coding = is_coding
        self._shared_arguments = _shared([call.arguments for call in self._calls])
        self._shared_results = _shared([call.result or () for call in self._calls])
        values = Counter(field.name for field in {field for call in self._calls for field in call.arguments})
        self._variety = {name: times / len(self._calls) for name, times in values.items()}
        self._statuses = Counter(one for call in self._calls for one in call.result or () if one.is_status)
        self._needed = self._fewest_that_tell_apart()
        self._rows: dict[tuple[int, _Length], tuple[list[Field], list[Field]]] = {}

    def actions(self) -> Iterator[_Proposal]:
        """Where they are the work, none gives way to an older message. Beside code, a long list does."""
        for shown, lines in self._ever_more(_LEAST, 0):
            if not shown:
                yield Priority.ACTION_COUNT, 0, lines
            elif not self._is_coding or self._described.read_only is False:
                yield Priority.ACTION, shown / self._count, lines
            else:
                yield Priority.SIDE_ACTION, shown / _ROWS_TO_AN_AGE, lines
        longer = (
            (Priority.ACTION_BRIEF, _BRIEF),
            (Priority.ACTION_DETAIL, _USUAL),
            (Priority.CALL_WHOLE, _FULL),
        )
        yield from self._details(_LEAST, *longer[: 1 if self._is_coding else None])

    def lookups(self) -> Iterator[_Proposal]:
        """A lookup can be made again, so it gets only room that is spare."""
        for shown, lines in self._ever_more(_ASKED):
            if _size(lines) <= self._room:
                yield Priority.LOOKUP, shown / _ROWS_TO_AN_AGE, lines
        yield from self._details(_ASKED, (Priority.LOOKUP_DETAIL, _FOUND))

    def _ever_more(self, length: _Length, *fewest: int) -> list[tuple[int, list[str]]]:
        """The newest calls. Leaving some out is proposed only where that is shorter, notice and all."""
        found: list[tuple[int, list[str]]] = []
        for shown in reversed([*fewest, *_steps(len(self._calls))]):
            lines = self._lines(shown, length)
            if not found or _size(lines) < _size(found[-1][1]):
                found.append((shown, lines))
        return found

    def _details(self, least: _Length, *longer: tuple[Priority, _Length]) -> Iterator[_Proposal]:
        """All the calls, with ever more of the newest at the next length."""
        for priority, length in longer:
            for newest in _steps(len(self._calls)):
                lines = self._lines(len(self._calls), least, newest, length)
                if _size(lines) > self._room:
                    return
                yield priority, newest / _ROWS_TO_AN_AGE, lines
            least = length

    def _lines(self, shown: int, length: _Length, newest: int = 0, longer: _Length = _FULL) -> list[str]:
        calls = self._calls[len(self._calls) - shown :]
        rows = [self._row(call, longer if shown - at <= newest else length) for at, call in enumerate(calls)]
        heading = f"{self._name}, {self._count} call{'s' * (self._count != 1)}{self._since}"
        if not shown:
            return [f"{heading}, left out here; search finds them."]
        if shown < self._count:
            heading += f", of which the first {self._count - shown} are left out here; search finds them"
        shared = self._shared_arguments, self._shared_results if length.results or newest else []
        if any(shared):
            size = longer.size if newest else length.size
            heading += f"; each {'with ' * bool(shared[0])}{_told(*shared, size)}"
        # In a long list, the names that most rows have are given once.
        columns, times = Counter(map(_names, rows)).most_common(1)[0]
        is_table = times >= _TABLE_ROWS and 1 < sum(map(len, columns)) <= _BRIEF.arguments + _BRIEF.results
        if is_table:
            heading += (
                f"; as {' → '.join(filter(None, (' | '.join(n or 'result' for n in c) for c in columns)))}"
            )
        lines = [f"{heading}:"]
        for call, row in zip(calls, rows, strict=True):
            told = _told(*row, named=not (is_table and _names(row) == columns))
            ending = " → no result recorded" if call.result is None else " (failed)" if call.failed else ""
            lines.append(f"- [{entry_ref(call.at)}] {told}".rstrip() + ending)
        return lines

    def _row(self, call: Action, length: _Length) -> tuple[list[Field], list[Field]]:
        if (call.at, length) not in self._rows:
            self._rows[call.at, length] = self._arguments(call, length), self._results(call, length)
        return self._rows[call.at, length]

    def _order(self, field: Field) -> tuple[bool, float]:
        return len(field.value) > _BRIEF.size, -round(self._variety[field.name], 1)

    def _own(self, call: Action) -> list[Field]:
        """Its arguments that are not shared, the most telling first."""
        return sorted(
            (field for field in call.arguments if field not in self._shared_arguments), key=self._order
        )

    def _fewest_that_tell_apart(self) -> int:
        """How many arguments it takes for calls that differ to look different."""
        rows = {tuple(self._own(call)) for call in self._calls}
        return next(n for n in count(1) if len({row[:n] for row in rows}) == len(rows))

    def _arguments(self, call: Action, length: _Length) -> list[Field]:
        """Those that differ most from call to call, in the call's own order."""
        best = self._own(call)[: None if self._described.fields else max(length.arguments, self._needed)]
        return [_within(field, length.size) for field in call.arguments if field in best]

    def _is_unusual(self, field: Field) -> bool:
        """Such as the one payment whose status is "declined"."""
        return 0 < self._statuses[field] * 2 <= len(self._calls)

    def _results(self, call: Action, length: _Length) -> list[Field]:
        """Without what repeats an argument. What the program asked for, and an error, always stay."""
        given = {field.value for field in call.arguments if len(field.value) > 3}
        own = [
            field
            for field in call.result or ()
            if field not in self._shared_results and field not in call.arguments and field.value not in given
        ]
        errors = [field for field in own if call.failed or field.is_error or self._is_unusual(field)][
            : max(length.results, 1)
        ]
        asked = [field for field in own if length.results and is_wanted(field.name, self._described.fields)]
        telling = [
            field for field in own if length not in (_LEAST, _BRIEF) or rank(field) < 2 or not field.name
        ]
        if self._is_coding:
            telling = [field for field in telling if field.name or len(field.value) <= _USUAL.size]
        if length is _FOUND and call.at < self._open_from:  # Of a list of hits, the agent has had its pick.
            telling = [field for field in telling if not field.is_list]
        beside = [] if length is _LEAST and any(one.is_error for one in errors) else telling[: length.results]
        kept = dict.fromkeys([*errors, *(asked or beside)])
        return [_within(field, max(length.size, _USUAL.size * (field in errors))) for field in kept]


def _size(lines: list[str]) -> int:
    return sum(map(len, lines))


def _steps(most: int) -> list[int]:
    """Numbers up to `most`, each about half as large again as the last."""
    steps = [most]
    while steps[-1] > 1:
        steps.append(steps[-1] * 2 // 3)
    return steps[::-1]


def _shared(rows: Sequence[Sequence[Field]]) -> list[Field]:
    """The fields that every one of several calls has alike."""
    common = set(rows[0]).intersection(*rows[1:]) if len(rows) > 1 else set()
    return [field for field in rows[0] if field in common]


def _names(row: tuple[list[Field], list[Field]]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(one_line(field.name, 60) for field in fields) for fields in row)


def _within(field: Field, size: int) -> Field:
    """Addresses and paths differ at their ends."""
    return field._replace(value=(shorten if " " in field.value else both_ends)(field.value, size))


def _told(arguments: list[Field], results: list[Field], size: int = 0, named: bool = True) -> str:
    """With `size`, these are the fields that all calls share, of which a few are enough."""

    def side(fields: list[Field]) -> str:
        fields = [_within(field, size) for field in fields[:_MOST_SHARED]] if size else fields
        return (", " if named else " | ").join(_spelled(field, named) for field in fields)

    return f"{side(arguments)} → {side(results)}".lstrip() if results else side(arguments)


def _spelled(field: Field, named: bool) -> str:
    value = field.value.replace("”", '"').replace("“", '"')
    value = inert(value if _PLAIN.fullmatch(value) else f"“{value}”")
    return f"{one_line(field.name, 60)}={value}" if named and field.name != TEXT else value
