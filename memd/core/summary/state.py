"""Where the work stands: the request, what is done, what fails, what is open and what comes next."""

import posixpath
from collections.abc import Iterator
from itertools import count, islice

from memd.core.conversation.entries import Entry, Kind, Origin, Tool
from memd.core.conversation.spans import span_ref
from memd.core.extract.digest import voice_of
from memd.core.extract.ledger import Run
from memd.core.extract.prose import Sentence, gist, weigh
from memd.core.extract.quotes import Quote
from memd.core.memory.facts import Line, Section, key_of
from memd.core.summary.budget import Candidate, Part, candidate
from memd.core.summary.inputs import SummaryInput
from memd.core.text.clipping import listed, short_paths, shorten
from memd.core.text.escaping import indented, one_line

_LOOK_BACK = 60
_MOST_OPEN = 40
_MOST_DONE = 12
_MOST_FAILURES = 4
_MOST_STEPS = 4
_MOST_BRIEFS = 2
_TERSE = 90  # A request this short leans on the message before it.
_FRESH_SPANS = 3
_STALE_MESSAGES = 3  # Agents forget to tick off their lists.


class State:
    """The state is the present one. Only what the tail says word for word, from `cut` on, is left out."""

    def __init__(self, inputs: SummaryInput, cut: int) -> None:
        self.shown: set[float] = set()  # The entries that the story need not repeat.
        self._inputs = inputs
        self._ledger = inputs.conversation.ledger
        self._entries = entries = inputs.conversation.entries
        self._cut = cut
        self._places = count()
        self._requests = self._latest_requests()
        self._asked = self._requests[0].at if self._requests else -1
        spoke = self._requests[-1].at if self._requests else -1
        recent = range(len(entries) - 1, max(spoke, len(entries) - _LOOK_BACK - 1), -1)
        self._recent = [at for at in recent if entries[at].origin is Origin.ASSISTANT]  # Newest first.
        self._replied = bool(self._recent) and self._ends_turn(self._recent[0])
        parts = (
            self._request,
            self._briefs,
            self._done,
            self._runs,
            self._open,
            self._modelled,
            self._ending,
        )
        self.candidates = [one for part in parts for one in part()]

    def _item(self, key: str, *lengths: tuple[float, str], cites: str = "") -> list[Candidate]:
        at = next(self._places)
        return [candidate(worth, Part.STATE, Line(at, f"- {text}", key, cites)) for worth, text in lengths]

    def _latest_requests(self) -> list[Quote]:
        """The last message that set work, with the last few answers and nods after it."""
        latest: list[Quote] = []
        for quote in islice(reversed(self._ledger.quotes), _LOOK_BACK):
            if quote.asks or len(latest) < 3:
                latest.insert(0, quote)
            if quote.asks:
                break
        return latest

    def _request(self) -> Iterator[Candidate]:
        if self._asked >= self._cut:
            yield from self._item("", (2.0, "The current request is in the messages that follow."))
            return
        label = "Latest request, which the agent has answered" if self._replied else "Current request"
        for quote in (quote for quote in self._requests if quote.at < self._cut):
            brief, usual, full = (f"{label} [{span_ref(quote.span)}] — {line.text}" for line in quote.lengths)
            essential = quote.at == self._asked
            plan = self._entries[quote.at].kind is Kind.PLAN
            lengths = (2.0 + essential, shorten(brief, 150)), (1.9 + essential, brief), (1.85, usual)
            self.shown.add(quote.at)
            key, cites = quote.lengths[0].key, quote.lengths[0].cites
            yield from self._item(
                key, *lengths, (1.3 if quote.typed else 0.8 if plan else 0.6, full), cites=cites
            )
            label = "Then"
        earlier = range(self._asked - 1, max(self._asked - 8, -1), -1)
        before = next((at for at in earlier if self._entries[at].origin is not Origin.INJECTED), -1)
        if self._requests and len(self._requests[0].words) < _TERSE and self._is_message(before):
            known = self._requests[0].lengths[0].text
            weight = 0.55 if self._replied else 1.0
            sizes = (1.4 * weight, 400), (0.95 * weight, 1_400), (0.55 * weight, 4_000)
            yield from self._message(before, "Just before it, the agent had said", sizes, known)

    def _briefs(self) -> Iterator[Candidate]:
        hidden = self._inputs.overlay.hidden
        for age, brief in enumerate(islice(reversed(self._ledger.briefs.values()), _MOST_BRIEFS)):
            if brief.at < self._cut and not any(f"file:{path}" in hidden for path in brief.paths):
                name = one_line(brief.name, 100)
                label = f"{name}, which the person pointed to, as read in [{span_ref(brief.span)}]"
                worths = (1.5, 0.9, 0.5) if brief.at > self._asked and not age else (0.9, 0.5, 0.3)
                lengths = zip(worths, (indented(f"{label}: {text}") for text in brief.outlines), strict=True)
                yield from self._item(key_of("finding", brief.outlines[-1]), *lengths)

    def _done(self) -> Iterator[Candidate]:
        done = [todo for todo in self._ledger.todos.values() if todo.status == "completed"][-_MOST_DONE:]
        worth = 1.1 if self._ledger.todos_at > self._asked else 0.8
        for age, todo in zip(range(len(done), 0, -1), done, strict=True):
            yield from self._item(
                f"todo:{todo.title}", (worth - age / 20, f"Done: {one_line(todo.title, 160)}")
            )
        changed = islice(reversed(self._ledger.files.changed.items()), 30)
        hidden = self._inputs.overlay.hidden
        paths = [
            path for path, file in changed if file.changed > self._asked and f"file:{path}" not in hidden
        ]
        if paths:
            names = one_line(listed(list(dict.fromkeys(map(posixpath.basename, paths))), 8), 400)
            yield from self._item(f"progress:{self._asked}", (1.1, f"Changed since the request: {names}"))

    def _runs(self) -> Iterator[Candidate]:
        """What still fails, the last test and the last check of any kind, and the last commit or push."""
        ledger, now = self._ledger, len(self._inputs.conversation.sealed) + 1
        failing = [
            run
            for run in ledger.failing.values()
            if run.outcome.command.checks or (run.at > self._asked and now - run.span < _FRESH_SPANS)
        ]
        told: dict[Run, tuple[float, str]] = {}
        for age, run in enumerate(reversed(failing[-_MOST_FAILURES:])):
            overtaken = not ledger.latest[run.outcome.command.purpose].outcome.failed
            label = "Failed, and not run again since" if overtaken else "Failing when last run"
            told[run] = 2.45 - 0.6 * (age + overtaken), label
        checks = [run for run in ledger.latest.values() if run.outcome.command.checks]
        for run in (*checks[-1:], *(run for run in checks if run.outcome.command.purpose == "test")):
            if not run.outcome.failed or run in told:
                told[run] = 2.5, told[run][1] if run in told else f"Last {run.outcome.command.purpose} run"
        if (
            (published := ledger.latest.get("publish"))
            and published.outcome.verdict
            and published not in told
        ):
            told[published] = 1.15, "Last version-control step"
        for run in sorted(told, key=lambda run: run.at):
            (worth, label), edits = told[run], ledger.edits - run.edits
            since = f", {edits} edit{'s' * (edits > 1)} ago" if edits else ""
            result = run.outcome.verdict if run is published and not run.outcome.failed else run.outcome
            text = f"{label} [{span_ref(run.span)}]{since}: {result}"
            self.shown.add(run.at)
            yield from self._item(run.outcome.key, (worth, shorten(text, 190)), (worth * 0.7, text))

    def _open(self) -> Iterator[Candidate]:
        todos = [todo for todo in self._ledger.todos.values() if todo.status in ("pending", "in_progress")]
        since = len(self._ledger.quotes_in(self._ledger.todos_at, len(self._entries)))
        for rank, todo in enumerate(todos[:_MOST_OPEN]):
            label, worth = (
                ("In progress", 2.4) if todo.status == "in_progress" else ("To do", 2.2 - rank / 40)
            )
            if since >= _STALE_MESSAGES:
                label, worth = f"Left open {since} messages ago, perhaps done since", worth - 0.3
            number = f" (#{one_line(todo.id, 40)})" if todo.id else ""
            yield from self._item(
                f"todo:{todo.title}", (worth, f"{label}{number}: {one_line(todo.title, 240)}")
            )
        for rank, (id, task) in enumerate(islice(reversed(self._ledger.agents.items()), _MOST_OPEN)):
            about = one_line(short_paths(task[:400]), 120)
            text = f"Running, not yet reported back: {one_line(id, 80)} ({about})"
            yield from self._item(f"agent:{id}", (2.3 - rank / 40, text))

    def _modelled(self) -> Iterator[Candidate]:
        """A model's view of the state holds only until the person speaks again."""
        for span, insight in self._inputs.modelled[-1:]:
            if not self._requests or self._requests[-1].at < span.stop:
                for fact in (fact for fact in insight.facts if fact.section is Section.STATE):
                    label = "Next" if fact.key.endswith("next") else "State"
                    text = f"{label} as of [{span.ref}], by a model: {one_line(fact.text, 1_000)}"
                    yield from self._item(key_of(fact.key, fact.text), (1.6, text))

    def _ending(self) -> Iterator[Candidate]:
        """The agent's last message of substance, its last calls, and what it meant to do next."""
        sizes = (2.1, 200), (1.45, 700), (0.85, 1_800), (0.55, 5_000)
        if self._replied:
            yield from self._message(self._recent[0], "The agent's reply", sizes)
            if self._cut == len(self._entries):
                text = "Next: the agent had ended its turn; go on from the person's next message."
                yield from self._item("next:wait", (2.0, text))
            return
        meant = next((at for at in self._recent if any(one.intent for one in self._sentences(at))), None)
        messages = (at for at in self._recent if self._is_message(at))
        said = next((at for at in messages if any(map(_reports, self._sentences(at)))), None)
        if said is not None and said != meant:
            yield from self._message(said, "The agent last reported", sizes)
        if self._cut == len(self._entries):
            calls = [
                self._entries[at] for at in self._recent if self._entries[at].tool not in (None, Tool.TODO)
            ]
            if steps := list(dict.fromkeys(map(_step, calls[: 2 * _MOST_STEPS])))[:_MOST_STEPS]:
                text = f"Last calls, oldest first: {'; '.join(reversed(steps))}"
                yield from self._item(key_of("progress", text), (1.2, text))
            yield from self._next(meant)

    def _next(self, at: int | None) -> list[Candidate]:
        if at is None:
            text = "Next: carry on with the current request."
            return self._item("next:carry-on", (2.0, text)) if self._requests else []
        sentences = self._sentences(at)
        last = max(place for place, sentence in enumerate(sentences) if sentence.intent)
        calls = sum(self._entries[later].kind is Kind.CALL for later in self._recent if later > at)
        label = f"Next step, as the agent put it{f' {calls} calls ago' if calls > 1 else ''}"
        around = " ".join(sentence.text for sentence in sentences[max(last - 3, 0) : last + 8])
        lengths = (2.6, sentences[last].text), (1.3, shorten(around, 900))
        self.shown.add(at)
        key = key_of("finding", self._entries[at].text)
        return self._item(key, *((worth, f"{label}: {text}") for worth, text in lengths))

    def _message(
        self, at: int, label: str, sizes: tuple[tuple[float, int], ...], known: str = ""
    ) -> list[Candidate]:
        sentences = tuple(one for one in self._sentences(at) if one.text not in known)
        if at >= self._cut or not sentences:
            return []
        self.shown.add(at)
        lengths = ((worth, f"{label}: {gist(sentences, size)}") for worth, size in sizes)
        return self._item(key_of("finding", self._entries[at].text), *lengths)

    def _ends_turn(self, at: int) -> bool:
        """A transcript can stop between a few words that announce a call and the call."""
        if not self._is_message(at):
            return False
        sentences = weigh(self._entries[at].text, "passing")
        return not (0 < len(sentences) <= 2 and sentences[-1].intent and "?" not in sentences[-1].text)

    def _is_message(self, at: int) -> bool:
        return (
            at >= 0 and self._entries[at].origin is Origin.ASSISTANT and self._entries[at].kind is Kind.TEXT
        )

    def _sentences(self, at: int) -> tuple[Sentence, ...]:
        entry = self._entries[at]
        return () if entry.kind is Kind.CALL else weigh(entry.text, voice_of(self._entries, at))


def _reports(sentence: Sentence) -> bool:
    return sentence.worth >= 0.45 and not sentence.intent


def _step(call: Entry) -> str:
    files = ", ".join(map(posixpath.basename, call.paths))
    return one_line(f"{call.name} {files or short_paths(call.subject[:400])}", 110)
