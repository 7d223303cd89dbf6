"""The request for a hand-over, and how an answer becomes a `Handover`.

The session's own model gets a side request: one message after its last request. Any other model gets a
standalone request: the same message after a record and a transcript.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from memd.core.conversation.entries import Entry, Kind, Origin
from memd.core.handover.handover import Chapter, Handover, Heading, Quoted, Topic
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.layout import write_summary
from memd.core.summary.rules import standing_rules
from memd.core.summary.withdrawals import Withdrawals
from memd.core.text.escaping import one_line
from memd.core.text.secrets import mask
from memd.core.text.tokens import estimate
from memd.models import prompts, source
from memd.models.checks import Grounds, plain, whole_sentences
from memd.models.model import UNKNOWN, Rejected, Reply, Request
from memd.models.outline import outline
from memd.models.source import newest, tagged

_MAX_TOKENS = 8_000  # Several times a good answer, because some models think first.
_LONGEST_ANSWER_TOKENS = 16_000
_LEAD_IN_TOKENS = 100
_WORDS = (100, 750)  # The least and the most to ask for.
_TOKENS_FOR_A_WORD = 14  # Of a summary's budget, which holds the history and much else too.
_MOST_MESSAGES = 100
_MOST_LASTING = 5
_MESSAGE_BYTES = 110
_LIST_TOKENS = 1_500
_EARLIER_CHARACTERS = 500_000
_CLIPPED_SHARE = 2  # Clipping its tool output makes a transcript about this many times shorter.
_RECORD_SHARE = 0.25
_LEAST_SOUND_SHARE = 0.5

_NUMBERED = re.compile(r"\**\[(\d{1,3})(?:\s*[-–—,]\s*(\d{1,3}))*\]\**[:.]?\s*(.*)", re.DOTALL)
_ENDING = re.compile(r"\[R(\d{1,3})\]")
_POSING = re.compile(r"^\W*Person\s*[:(].*", re.MULTILINE)
_NOTHING = re.compile(r"\W*(?:none|nothing|n/a)?\W*", re.IGNORECASE)
_NOT_TOPICS = (Heading.HISTORY, Heading.RULES, Heading.LASTING)


class Message(NamedTuple):
    """A message of the person's, which the model names by its number."""

    at: int
    opening: str
    typed: Sequence[str]


@dataclass(frozen=True)
class Question:
    """What a model is asked for one hand-over, and all that is needed to check its answer."""

    seen: int
    checksum: int
    since: int  # The first entry that no history tells of, and that the model can still read.
    messages: Sequence[Message]  # From `since` on.
    rules: Sequence[str]
    told: Sequence[str]  # The history of what the model can read before `since`.
    struck: Sequence[str]
    words: int
    evidence: Sequence[str]  # What the model can have read.
    typed: Sequence[str]  # What of that the person wrote.

    @property
    def message(self) -> str:
        listed = [f"[{number}] {message.opening}" for number, message in enumerate(self.messages, 1)]
        if not self.messages or self.messages[0].at > self.since:
            listed.insert(0, prompts.UNDER_WAY)
        parts = [
            self.told and f"{prompts.ALREADY_TOLD}\n{tagged('history', _bullets(self.told))}",
            self.struck and f"{prompts.STRUCK}\n{tagged('struck', _bullets(self.struck))}",
            self.rules
            and tagged("rules", "\n".join(f"[R{n}] {rule}" for n, rule in enumerate(self.rules, 1))),
            tagged("messages", "\n".join(listed)),
        ]
        return "\n\n".join([prompts.HANDOVER.format(words=self.words), *map(str, filter(None, parts))])

    def read(self, reply: Reply, time: float = 0.0) -> Handover:
        """A sentence that fails a check is left out. Raises `Rejected` if that leaves no hand-over."""
        text = mask(reply.finished_text())
        if estimate(text) > _LONGEST_ANSWER_TOKENS or prompts.HANDOVER[:100] in text:
            raise Rejected("it is not the hand-over that was asked for")
        sections = outline(_POSING.sub("", text), list(Heading))
        if reply.stop_reason == UNKNOWN and len(sections) == 1 and estimate(text) < _LEAD_IN_TOKENS:
            raise Rejected("it may be only the words before a tool call")
        grounds = Grounds("\n".join(self.evidence), self.typed)
        lasting = _sound(sections.get(Heading.LASTING, ()), grounds)
        return Handover(
            self.seen,
            self.checksum,
            _topics(sections, grounds),
            self.since,
            self._history(sections, grounds),
            tuple(dict.fromkeys(self._quoted(sections.get(Heading.RULES, ())))),
            tuple(" ".join(fact.split()) for fact in lasting if not _NOTHING.fullmatch(fact))[:_MOST_LASTING],
            time,
        )

    def _history(self, sections: dict[str, list[str]], grounds: Grounds) -> tuple[Chapter, ...]:
        """A point with no number goes on from the one before it."""
        bounds = [self.since, *(message.at for message in self.messages), self.seen]
        chapters, number = [], 0
        for point in (
            point for title in sections if _is_history(title, sections) for point in sections[title]
        ):
            if numbered := _NUMBERED.fullmatch(point):
                number, point = min(int(numbered[2] or numbered[1]), len(self.messages)), numbered[3]
            if not _NOTHING.fullmatch(text := grounds.sound_part(point)):
                chapters.append(Chapter(bounds[number], bounds[number + 1], text))
        return tuple(sorted(chapters, key=lambda chapter: (chapter.start, chapter.stop)))

    def _quoted(self, points: Iterable[str]) -> Iterator[Quoted]:
        for point in points:
            ending = _ENDING.match(point)
            ended = dict(enumerate(self.rules, 1)).get(int(ending[1]), "") if ending else ""
            numbered = _NUMBERED.fullmatch(point := point[ending.end() if ending else 0 :].strip())
            words = numbered[3] if numbered else point
            if not _NOTHING.fullmatch(words):
                yield from self._typed(words, ended)

    def _typed(self, words: str, ended: str) -> list[Quoted]:
        """The person's own sentences for what the model copied, or none if they never typed it."""
        for message in reversed(self.messages):
            for passage in message.typed:
                if found := whole_sentences(words, passage):
                    return [Quoted(message.at, text, ended if text != ended else "") for text in found]
        return []


def _is_history(title: str, sections: dict[str, list[str]]) -> bool:
    """A model that translates the heading still numbers the points."""
    if Heading.HISTORY in sections:
        return title == Heading.HISTORY
    points = sections[title]
    return (
        bool(title) and title not in set(Heading) and bool(points) and all(map(_NUMBERED.fullmatch, points))
    )


def _topics(sections: dict[str, list[str]], grounds: Grounds) -> tuple[Topic, ...]:
    """What comes before the first heading is small talk, if the answer goes on as it was asked to."""
    written = {
        title: points
        for title, points in sections.items()
        if title not in _NOT_TOPICS
        and not _is_history(title, sections)
        and (title or Heading.GOAL not in sections)
    }
    topics = [Topic(grounds.sound_part(title), _sound(points, grounds)) for title, points in written.items()]
    kept = sum(len(point) for topic in topics for point in topic.points)
    if not kept:
        raise Rejected("it holds no hand-over")
    if kept < _LEAST_SOUND_SHARE * sum(len(point) for points in written.values() for point in points):
        raise Rejected("most of it names things that are not in the conversation")
    return tuple(topic for topic in topics if topic.points)


def _sound(points: Iterable[str], grounds: Grounds) -> tuple[str, ...]:
    return tuple(dict.fromkeys(point for point in map(grounds.sound_part, points) if plain(point)))


def _bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {text}" for text in texts)


class Context(NamedTuple):
    """What a model can read of a session."""

    summary: str  # Of the entries before `first`, unless it is an entry itself.
    first: int
    seen: int


def side_request(inputs: SummaryInput, context: Context, budget: int, used: int) -> tuple[Question, Request]:
    """For the session's own model, which has `used` tokens before it."""
    question = _question(inputs, context, budget)
    prompt = f"{prompts.SIDE_REQUEST}\n\n{question.message}"
    return question, Request("", prompt, _MAX_TOKENS, cached=max(used, 1))


def standalone_request(inputs: SummaryInput, seen: int, budget: int, room: int) -> tuple[Question, Request]:
    """For a model that has not seen the session. The record and the transcript take about `room` tokens."""
    conversation, record_tokens = inputs.conversation, round(room * _RECORD_SHARE)
    starts = conversation.rounds.starts
    first, unclipped = seen, (room - record_tokens) * _CLIPPED_SHARE
    for start in reversed(starts[: bisect_left(starts, seen)]):
        unclipped -= conversation.meter.tokens(start, first)
        if unclipped < 0 and first < seen:
            break
        first = start
    earlier = conversation.spans(first)
    summary = write_summary(inputs, earlier, record_tokens).text if earlier else ""
    # What the person has struck out may never have been sent to this model, and is not sent now.
    question = replace(_question(inputs, Context(summary, first, seen), budget), struck=())
    record = [tagged("record", summary)] if summary else []
    transcript = source.transcript(conversation.entries[first:seen], room - record_tokens)
    prompt = "\n".join([*record, "<transcript>", transcript, "</transcript>", "", question.message])
    return question, Request(prompts.STANDALONE, prompt, _MAX_TOKENS)


def _question(inputs: SummaryInput, context: Context, budget: int) -> Question:
    """`budget` is that of the summary which is to hold the answer."""
    conversation, withdrawals, history = inputs.conversation, Withdrawals(inputs.overlay), inputs.history
    summary, first, seen = context
    since = min(max(first, history[-1].stop if history else 0), seen)
    said = [(at, one) for at, one in enumerate(conversation.entries[since:seen], since) if _is_said(one)]
    if len(said) > _MOST_MESSAGES:
        said, since = said[-_MOST_MESSAGES:], said[-_MOST_MESSAGES][0]
    elif said and all(entry.origin is Origin.INJECTED for entry in conversation.entries[since : said[0][0]]):
        since = said[0][0]
    rules = [rule.text for rule in standing_rules(inputs).values() if rule.at < seen]
    told = (withdrawals.without_withdrawn(chapter.text) for chapter in history if chapter.stop > first)
    evidence = _evidence(conversation.entries, first)
    return Question(
        seen=seen,
        checksum=conversation.rounds.checksums[seen],
        since=since,
        messages=[Message(at, one_line(one.text, _MESSAGE_BYTES), source.typed([one])) for at, one in said],
        rules=newest(rules, _LIST_TOKENS),
        told=newest(filter(None, told), _LIST_TOKENS),
        struck=newest(withdrawals.deleted, _LIST_TOKENS),
        words=min(max(budget // _TOKENS_FOR_A_WORD, _WORDS[0]), _WORDS[1]),
        evidence=[inputs.project, summary, *(text for one in evidence for text in (one.name, one.text))],
        typed=[*rules, *source.typed(evidence)],
    )


def _is_said(entry: Entry) -> bool:
    return entry.origin is Origin.PERSON or entry.kind in (Kind.PLAN, Kind.TASK)


def _evidence(entries: Sequence[Entry], first: int) -> Sequence[Entry]:
    """To the very last entry, and from well before `first`: the model may have read more than is sure."""
    room = _EARLIER_CHARACTERS
    while first and (room := room - len(entries[first - 1].text)) > 0:
        first -= 1
    return entries[first:]
