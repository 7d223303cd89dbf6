"""What the person said in a session: their messages, their rules, and the documents that they pointed to."""

from bisect import insort
from typing import NamedTuple

from msgspec import Struct, field

from memd.core.conversation.entries import Entry, Kind, Origin, Tool
from memd.core.extract.binding import binding, kinds
from memd.core.extract.commands import output_of
from memd.core.extract.digest import Excerpt, Voice, excerpt
from memd.core.extract.documents import content, pointed_to
from memd.core.extract.pastes import PassageKind, passages
from memd.core.extract.quotes import Quote, quote
from memd.core.extract.rules import (
    find_rules,
    is_for_one_task,
    may_take_back,
    subject,
    takes_back,
    unbulleted,
)
from memd.core.text.escaping import one_line
from memd.core.text.sentences import sentences

_LEAST_BINDING = -1.0
_LISTED = 10.0  # Above any score.
_SAME_SUBJECT = 0.24  # Of the words of the earlier sentence.
_MOST_WEIGHED = 60  # Sentences of one message.
_MOST_LIKELY = 3  # Of one message.
_MOST_KEPT = 400
_LONGEST_SENTENCE = 400
_REQUEST_CHARS = 600


class Rule(NamedTuple):
    """A sentence that is listed as a standing rule, or as the end of one."""

    text: str
    at: int
    span: int
    time: float = 0.0
    ends_here: bool = (
        False  # It is for one task, or its own message takes it back, so no later session has it.
    )


class Likely(NamedTuple):
    """A sentence that may bind later work, though it is not listed as a rule."""

    weight: float
    quote: int  # Its message's place in `quotes`.
    place: int  # Its own place in that message.
    text: str


def typed_sentences(message: str) -> list[str]:
    """The first sentences of a message that are outside its pastes, and short enough to keep alone."""
    typed = [text for kind, text in passages(message) if kind is PassageKind.TYPED]
    said = [unbulleted(sentence) for text in typed for sentence in sentences(text)][:_MOST_WEIGHED]
    return [sentence for sentence in said if len(sentence) <= _LONGEST_SENTENCE]


def _ends_here(rule: str, said: list[str]) -> bool:
    at = next((at for at, sentence in enumerate(said) if sentence in rule), len(said))
    later = (sentence for sentence in said[at + 1 :] if sentence not in rule and takes_back(sentence))
    return is_for_one_task(rule, said[:at]) or any(subject(sentence) & subject(rule) for sentence in later)


class Dialogue(Struct):
    """The person's side of a conversation."""

    quotes: list[Quote] = field(default_factory=list)
    rules: dict[str, Rule] = field(
        default_factory=dict
    )  # By text, in the order in which they were last said.
    retractions: list[Rule] = field(default_factory=list)  # They may end a rule of an earlier session.
    likely: list[Likely] = field(default_factory=list)  # Likeliest first.
    documents: list[Excerpt] = field(default_factory=list)
    operator: dict[str, int] = field(default_factory=dict)  # Each message, to the index of its last saying.
    untrusted: bool = False  # The person is not the operator, and sets no rules.
    reply: str = ""  # The agent's last message, if it has done nothing since.
    request: str = ""  # The start of the person's last message.
    fetched: set[str] = field(default_factory=set)  # What the agent has read or written since then.

    def add(self, entry: Entry, index: int, span: int, call: Entry | None) -> None:
        """`call` is the one that a result or a refusal answers."""
        self.untrusted |= entry.untrusted
        if entry.origin is Origin.PERSON:
            refused = f"{call.name} {call.subject or ' '.join(call.paths)}" if call else ""
            self.quotes.append(quote(entry, index, span, self.reply, refused))
            self.reply, self.request, self.fetched = "", entry.text[:_REQUEST_CHARS], set()
            self._add_rules(entry, index, span)
        elif entry.kind in (Kind.PLAN, Kind.DOCUMENT):
            self.quotes.append(quote(entry, index, span))
        elif entry.kind is Kind.OPERATOR:
            self.operator.pop(entry.text.strip(), None)
            self.operator[entry.text.strip()] = index
        elif entry.origin is Origin.ASSISTANT and entry.kind is Kind.TEXT:
            self.reply = entry.text
        elif entry.kind is Kind.CALL and entry.tool is not Tool.TODO:
            self.reply = ""
        elif entry.kind is Kind.RESULT and call and not entry.failed:
            self._add_document(call, entry, index)

    def _add_rules(self, entry: Entry, index: int, span: int) -> None:
        """An answer to a question is about that question, however it is worded."""
        said = typed_sentences(entry.text)
        sets_rules = entry.kind is not Kind.ANSWER and not entry.untrusted
        listed = [*find_rules(entry.text), *filter(self._ends_rule, said)] if sets_rules else []
        for text in sorted(set(listed), key=lambda text: (entry.text.find(text), text)):
            self.rules.pop(text, None)
            self.rules[text] = Rule(text, index, span, entry.time, _ends_here(text, said))
        if sets_rules:
            self.retractions += [Rule(text, index, span, entry.time) for text in said if may_take_back(text)]
            del self.retractions[:-_MOST_KEPT]
        others = [
            Likely(self._weight(sentence, len(entry.text)), len(self.quotes) - 1, place, sentence)
            for place, sentence in enumerate(said)
            if not any(sentence in rule for rule in listed)
        ]
        for one in sorted(others, reverse=True)[:_MOST_LIKELY]:
            if one.weight >= _LEAST_BINDING:
                insort(self.likely, one, key=lambda one: (-one.weight, -one.quote))
        del self.likely[_MOST_KEPT:]

    def _ends_rule(self, sentence: str) -> bool:
        return takes_back(sentence) and any(subject(sentence) & subject(rule) for rule in self.rules)

    def _weight(self, sentence: str, message_chars: int) -> float:
        """A sentence that relents on the subject of an earlier one is kept for as long as that."""
        weight = binding(sentence, message_chars)
        if "relenting" not in kinds(sentence):
            return weight
        about = subject(sentence)
        listed = ((_LISTED, rule) for rule in self.rules)
        for earlier, text in (*listed, *((one.weight, one.text) for one in self.likely)):
            if earlier > weight and len(about & subject(text)) > len(subject(text)) * _SAME_SUBJECT:
                return earlier
        return weight

    def _add_document(self, call: Entry, result: Entry, index: int) -> None:
        name = pointed_to(self.request, call)
        if (
            name
            and self.fetched.isdisjoint((name, *call.paths))
            and (text := content(output_of(result))).strip()
        ):
            label = f"The agent read {one_line(name, 100)}"
            self.documents.append(excerpt(Voice.DOCUMENT, index, label, text, call.paths))
        if name or call.tool in (Tool.EDIT, Tool.WRITE):
            self.fetched.update((name,) if name else call.paths)
