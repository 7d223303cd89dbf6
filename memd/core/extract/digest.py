"""A span's summary, made by code: what the agent concluded, changed and ran, at four lengths.

The person's messages are not in it. They come from the ledger, whoever summarises the span.
"""

import math
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind, Origin, Tool
from memd.core.extract.calls import Calls
from memd.core.extract.commands import Outcome, outcome, output_of
from memd.core.extract.prose import Sentence, Voice, excerpt, weigh
from memd.core.extract.quotes import said_key
from memd.core.memory.facts import Line, key_of
from memd.core.text.clipping import listed, short_paths, shorten
from memd.core.text.escaping import one_line

# For each length, longest first: the least worth of what it holds, and its most bytes.
_LENGTHS = ((0.2, 4_500), (0.42, 1_400), (0.6, 420))
_REPLY_BYTES = 300  # Each length grows by this for each message of the person's, to hold its answer.
_TITLE_BYTES = 240
_ANSWER = 0.15  # What the agent first says to a message, and what it ends on, are worth this much more.
_THINKING_ALOUD = 0.7  # Thinking counts for less in a span where the agent says what it found.
_SILENT_CHARS = 150
_MOST_COMPARED = 16
_PUSHED = re.compile(r"\w{7,40}\.\.")
_WORD = re.compile(r"\w{4,}")


class Length(NamedTuple):
    lines: tuple[Line, ...]
    worth: float  # Of what it adds to the next shorter length, from 0 to 1.


@dataclass(frozen=True)
class Digest:
    risk: float  # From 0, when all can be had again by reading files, to 1.
    lengths: tuple[Length, ...]  # Tiers 1 to 4.
    keys: frozenset[str]  # The facts that come from this span.
    routine: str  # What happened, for a span in which nothing is worth a line.


class _Passage(NamedTuple):
    """Something that can become one line."""

    at: int
    label: str
    key: str
    sentences: tuple[Sentence, ...]
    weight: float = 1.0
    lift: float = 0.0  # Added to the worth of its best sentence.
    lists: tuple[tuple[str, str], ...] = ()


def digest(entries: Sequence[Entry], start: int = 0, favour: Callable[[str], float] | None = None) -> Digest:
    """`start` is the index of the first entry. `favour` adds to the worth of a sentence."""
    answered = _answered(entries)
    passages = [one for part in (_prose, _actions, _edits) for one in part(entries, start, answered)]
    ranked = _ranked(passages, favour)
    lengths = [_title(passages, ranked)]
    shorter = ranked[:1]
    answers = _REPLY_BYTES * sum(entry.origin is Origin.PERSON for entry in entries)
    for least, size in reversed(_LENGTHS):
        chosen = _within(passages, ranked, least, size + answers)
        added = [worth for worth, _, _ in chosen[len(shorter) :] or chosen]
        lengths.append(Length(_lines(passages, chosen), sum(added) / len(added) if added else 0.0))
        shorter = chosen
    return Digest(
        _risk(entries, ranked), tuple(reversed(lengths)), _keys(entries, passages), _routine(entries)
    )


_Ranked = list[tuple[float, int, int]]  # Worth, passage and sentence; best first.


def _ranked(passages: list[_Passage], favour: Callable[[str], float] | None) -> _Ranked:
    """Each further sentence of a message counts for less, so that one message cannot fill a span."""
    last: dict[str, tuple[float, int, int]] = {}
    for number, passage in enumerate(passages):
        best = sorted(enumerate(passage.sentences), key=lambda one: -one[1].worth)
        for rank, (at, sentence) in enumerate(best):
            worth = sentence.worth * passage.weight * max(1 - 0.035 * rank, 0.75)
            if rank == 0 and worth >= 0.3 and not sentence.intent:
                worth += passage.lift
            if favour:
                worth += favour(sentence.text)
            if worth >= _LENGTHS[0][0]:
                last[sentence.text] = worth, number, at
    return _repeats_last(passages, sorted(last.values(), key=lambda one: -one[0]))


def _repeats_last(passages: list[_Passage], ranked: _Ranked) -> _Ranked:
    """An agent says a finding when it makes it and again when it sums up. Once is enough."""
    said: list[tuple[int, frozenset[str]]] = []
    for place, (worth, number, at) in enumerate(ranked[:_MOST_COMPARED]):
        words = _words(passages[number].sentences[at].text)
        if len(words) > 4 and any(len(words & old) > 0.6 * len(words) for by, old in said if by != number):
            ranked[place] = worth * 0.55, number, at
        else:
            said.append((number, words))
    return sorted(ranked, key=lambda one: -one[0])


@lru_cache(maxsize=256)
def _words(sentence: str) -> frozenset[str]:
    return frozenset(_WORD.findall(sentence.lower()))


def _within(passages: list[_Passage], ranked: _Ranked, least: float, size: int) -> _Ranked:
    for count, (worth, number, at) in enumerate(ranked):
        size -= len(passages[number].sentences[at].text.encode())
        if count and (worth < least or size < 0):
            return ranked[:count]
    return ranked


def _lines(passages: list[_Passage], chosen: _Ranked) -> tuple[Line, ...]:
    picked: dict[int, list[int]] = {}
    for _, number, at in chosen:
        picked.setdefault(number, []).append(at)
    shown = ((passages[number], places) for number, places in picked.items())
    lines = (
        Line(one.at, f"{one.label} {excerpt(one.sentences, places)}", one.key, lists=one.lists)
        for one, places in shown
    )
    return tuple(sorted(lines))


def _title(passages: list[_Passage], ranked: _Ranked) -> Length:
    lines = tuple(
        line._replace(text=shorten(line.text, _TITLE_BYTES)) for line in _lines(passages, ranked[:1])
    )
    return Length(lines, ranked[0][0] if ranked else 0.0)


def voice_of(entries: Sequence[Entry], at: int) -> Voice:
    """How the assistant's entry `at` was meant."""
    if entries[at].kind is Kind.THINKING:
        return "thinking"
    following = (entry for entry in entries[at + 1 : at + 6] if entry.response == entries[at].response)
    return "passing" if any(entry.kind is Kind.CALL for entry in following) else "closing"


def _answered(entries: Sequence[Entry]) -> dict[int, Entry]:
    """The call behind each result that completes one, by the result's place. Ids can repeat."""
    calls, answered = Calls(), {}
    for at, entry in enumerate(entries):
        if entry.kind is Kind.CALL:
            calls.add(entry)
        elif entry.kind is Kind.RESULT and (call := calls.ended_by(entry)):
            answered[at] = call
    return answered


def _prose(entries: Sequence[Entry], start: int, answered: dict[int, Entry]) -> Iterator[_Passage]:
    spoken = sum(len(one.text) for one in entries if one.origin is Origin.ASSISTANT and one.kind is Kind.TEXT)
    unanswered = False
    for at, entry in enumerate(entries):
        call = answered.get(at)
        unanswered |= entry.origin is Origin.PERSON
        weight, lift = 1.0, 0.0
        if entry.kind is Kind.THINKING:
            label, sentences = "Agent (thinking):", weigh(entry.text, "thinking")
            weight = _THINKING_ALOUD if spoken > _SILENT_CHARS else 1.0
        elif entry.origin is Origin.ASSISTANT and entry.kind is not Kind.CALL:
            voice = voice_of(entries, at)
            label, sentences = "Agent:", weigh(entry.text, voice)
            lift = _ANSWER * (unanswered or voice == "closing")
            unanswered = False
        elif entry.kind is Kind.REPORT or (call and call.tool is Tool.AGENT and not entry.failed):
            label = f"Subagent ({one_line(call.subject, 70)}):" if call and call.subject else "Subagent:"
            sentences = weigh(_reported(entry.text), "report")
        else:
            continue
        yield _Passage(start + at, label, key_of("finding", entry.text), sentences, weight, lift)


def _reported(text: str) -> str:
    """What a subagent said, without the tags or the JSON that it came in."""
    if result := text.partition("<result>")[2].rpartition("</result>")[0]:
        return result
    if '{"' in text[:40]:
        longest = max(text.replace('\\"', "'").split('"'), key=len)
        return longest.replace("\\n", "\n")
    return text.partition("<summary>")[2].partition("</summary>")[0] or text


def _actions(entries: Sequence[Entry], start: int, answered: dict[int, Entry]) -> list[_Passage]:
    """The last run and the last failure of each kind of command, and calls to other tools."""
    last: dict[tuple[str, bool], _Passage] = {}
    for at, call in answered.items():
        result = entries[at]
        if call.tool is Tool.SHELL:
            ended = outcome(call, result)
            kind = ended.command.purpose if ended.command.checks else ended.command.shown + ended.verdict
            last[kind, ended.failed] = _ran(start + at, ended)
        elif call.tool in (Tool.OTHER, Tool.WEB):
            asked = one_line(short_paths(f"{call.name} {(call.subject or call.text)[:400]}"), 140)
            answer = f"{'FAILED: ' if result.failed else ''}{one_line(output_of(result), 200)}"
            said = Sentence(f"{asked} → {answer}", 0.3 if result.failed else 0.24)
            last[call.name, result.failed] = _Passage(start + at, "Called", key_of("finding", asked), (said,))
    return list(last.values())


def _ran(at: int, ended: Outcome) -> _Passage:
    label, text = "Ran", shorten(str(ended), 300)
    if ended.command.purpose == "look":
        worth = 0.0
    elif ended.command.purpose == "publish" and ended.verdict and not ended.failed:
        pushed = _PUSHED.match(ended.verdict)
        label, text, worth = "Version control:", ended.verdict, 0.3 if pushed else 0.56
    elif ended.failed:
        worth = 0.45 if ended.command.purpose == "test" else 0.38
    else:
        worth = (
            0.36 if ended.command.checks or ended.command.purpose == "publish" else 0.26 * bool(ended.verdict)
        )
    return _Passage(at, label, ended.key, (Sentence(text, worth),))


def _edits(entries: Sequence[Entry], start: int, answered: dict[int, Entry]) -> Iterator[_Passage]:
    """One line for the files changed between two messages of the person's, with the definitions touched."""
    turns: list[dict[int, Entry]] = [{}]
    for at, entry in enumerate(entries):
        if entry.origin is Origin.PERSON:
            turns.append({})
        elif (call := answered.get(at)) and call.tool in (Tool.EDIT, Tool.WRITE) and not entry.failed:
            turns[-1][start + at] = call
    for calls in turns:
        files = {f"file:{path}": posixpath.basename(path) for call in calls.values() for path in call.paths}
        if files:
            said = Sentence(one_line(listed(list(files.values()), 6), 400), 0.41)
            yield _Passage(max(calls), "Edited", "", (said,), lists=tuple(files.items()))


def _keys(entries: Sequence[Entry], passages: list[_Passage]) -> frozenset[str]:
    keys = {passage.key for passage in passages}
    for entry in entries:
        keys.update(f"file:{path}" for path in entry.paths)
        keys.update(f"todo:{todo.title}" for todo in entry.todos)
        if entry.origin is Origin.PERSON or entry.kind is Kind.PLAN:
            keys.add(said_key(entry))
    return frozenset(keys)


def _risk(entries: Sequence[Entry], ranked: _Ranked) -> float:
    """What cannot be had again weighs most: the person's words, then conclusions, then changes."""
    loss = sum(max(worth - 0.35, 0.0) for worth, _, _ in ranked[:12]) * 0.35
    for entry in entries:
        if entry.kind in (Kind.REFUSAL, Kind.ANSWER, Kind.PLAN):
            loss += 0.5
        elif entry.origin is Origin.PERSON:
            loss += 0.15 + min(len(entry.text), 600) / 2_000
        elif entry.failed or entry.tool in (Tool.EDIT, Tool.WRITE):
            loss += 0.04
    return round(1 - math.exp(-loss), 2)


def _routine(entries: Sequence[Entry]) -> str:
    read = list(dict.fromkeys(posixpath.basename(path) for entry in entries for path in entry.paths))
    if read:
        return one_line(f"Read {listed(read, 4)}", _TITLE_BYTES)
    calls = sum(entry.kind is Kind.CALL for entry in entries)
    return f"Routine tool calls: {calls}" if calls else "Nothing was done or concluded"
