"""Where the work stands: the request, what is done, what fails, what is open and what comes next."""

import posixpath
from collections.abc import Iterator
from itertools import count, islice

from memd.core.digest import voice_of
from memd.core.entries import Entry, Kind, Origin, Tool
from memd.core.extract.lines import Line, key_of, listed, one_line, short_paths, shorten
from memd.core.extract.prose import gist, weigh
from memd.core.extract.quotes import Quote
from memd.core.facts import Section
from memd.core.ledger import Run
from memd.core.material import Material
from memd.core.render.budget import STATE, Offer, offer
from memd.core.spans import span_ref

_LOOK_BACK = 60
_MOST_TODOS = 40
_MOST_STEPS = 4
_STALE_SPANS = 12


class State:
    """The state is the present one. Only what the tail says word for word, from `cut` on, is left out."""

    def __init__(self, material: Material, cut: int) -> None:
        self.shown: set[float] = set()  # The entries that the story need not repeat.
        self._material = material
        self._ledger = material.conversation.ledger
        self._entries = material.conversation.entries
        self._cut = cut
        self._places = count()
        self._requests = self._latest_requests()
        self._asked = self._requests[0].at if self._requests else -1
        since = self._requests[-1].at if self._requests else -1
        recent = range(len(self._entries) - 1, max(since, len(self._entries) - _LOOK_BACK - 1), -1)
        self._recent = [at for at in recent if self._entries[at].origin is Origin.ASSISTANT]
        self._replied = bool(self._recent) and self._entries[self._recent[0]].kind is Kind.TEXT
        parts = (
            self._request,
            self._done,
            self._failures,
            self._open,
            self._modelled,
            self._last,
            self._next,
        )
        self.offers = [one for part in parts for one in part()]

    def _lengths(self, key: str, *lengths: tuple[float, str]) -> Iterator[Offer]:
        at = next(self._places)
        return (offer(worth, STATE, Line(at, f"- {text}", key)) for worth, text in lengths)

    def _latest_requests(self) -> list[Quote]:
        """The last message that set work, with the nods and answers after it."""
        latest: list[Quote] = []
        for quote in islice(reversed(self._ledger.quotes), 4):
            latest.insert(0, quote)
            if quote.asks:
                break
        return latest

    def _request(self) -> Iterator[Offer]:
        for quote in self._requests:
            if quote.at >= self._cut:
                if quote is self._requests[0]:
                    yield from self._lengths("", (2.0, "The current request is in the messages that follow."))
                continue
            label = "Latest request, since answered" if self._replied else "Current request"
            label = f"{label if quote is self._requests[0] else 'Then'} [{span_ref(quote.span)}]"
            brief, usual, full = (f"{label} — {line.text}" for line in quote.lengths)
            lengths = (3.0, shorten(brief, 130)), (2.9, brief), (1.9, usual), (0.8, full)
            self.shown.add(quote.at)
            yield from self._lengths(quote.lengths[0].key, *lengths)

    def _done(self) -> Iterator[Offer]:
        done = [todo for todo in self._ledger.todos.values() if todo.status == "completed"][-12:]
        for age, todo in zip(range(len(done), 0, -1), done, strict=True):
            yield from self._lengths(
                f"todo:{todo.title}", (1.0 - age / 20, f"Done: {one_line(todo.title, 160)}")
            )
        changed = islice(reversed(self._ledger.files.changed.items()), 30)
        names = [posixpath.basename(path) for path, file in changed if file.changed > self._asked]
        if names:
            text = one_line(listed(list(dict.fromkeys(names)), 8), 400)
            yield from self._lengths(
                key_of("progress", str(self._asked)), (1.1, f"Changed for it so far: {text}")
            )

    def _failures(self) -> Iterator[Offer]:
        ledger, now = self._ledger, len(self._material.conversation.sealed) + 1
        checks = list(ledger.checks.values())
        failing = [
            run
            for run in ledger.failing.values()
            if run.outcome.checks or (run.at > self._asked and now - run.span < 3)
        ]
        runs = sorted({*failing[-4:], *checks}, key=lambda run: -run.at)
        for rank, run in enumerate(runs):
            open_failure = run in failing
            if run.outcome.failed and not open_failure:
                continue
            worth = 2.5 if rank == 0 or run == ledger.checks.get("test") else 1.7 if open_failure else 0.9
            if rank and now - run.span > _STALE_SPANS and run != ledger.checks.get("test"):
                worth = 0.6
            text = self._told(
                run, "Failing when last run" if open_failure else f"Last {run.outcome.purpose} run"
            )
            self.shown.add(run.at)
            yield from self._lengths(run.outcome.key, (worth, shorten(text, 190)), (worth * 0.7, text))

    def _told(self, run: Run, label: str) -> str:
        edits = self._ledger.edits - run.edits
        since = f", {edits} edit{'s' * (edits > 1)} ago" if edits else ""
        return f"{label} [{span_ref(run.span)}]{since}: {run.outcome}"

    def _open(self) -> Iterator[Offer]:
        todos = [todo for todo in self._ledger.todos.values() if todo.status in ("pending", "in_progress")]
        for rank, todo in enumerate(todos[:_MOST_TODOS]):
            label, worth = (
                ("In progress", 2.4) if todo.status == "in_progress" else ("To do", 2.2 - rank / 25)
            )
            number = f" (#{one_line(todo.id, 40)})" if todo.id else ""
            yield from self._lengths(
                f"todo:{todo.title}", (worth, f"{label}{number}: {one_line(todo.title, 240)}")
            )
        for rank, (id, task) in enumerate(islice(reversed(self._ledger.agents.items()), _MOST_TODOS)):
            text = (
                f"Started and not yet reported back: {one_line(id, 80)} ({one_line(short_paths(task), 120)})"
            )
            yield from self._lengths(f"agent:{id}", (2.3 - rank / 25, text))

    def _modelled(self) -> Iterator[Offer]:
        """A model's view of the state holds only until the person speaks again."""
        for span, insight in self._material.modelled[-1:]:
            if not self._requests or self._requests[-1].at < span.stop:
                for fact in insight.facts:
                    if fact.section is Section.STATE:
                        label = "Next" if fact.key.endswith("next") else "State"
                        text = f"{label} as of [{span.ref}], by a model: {one_line(fact.text, 1_000)}"
                        yield from self._lengths(key_of(fact.key, fact.text), (1.6, text))

    def _last(self) -> Iterator[Offer]:
        """The agent's last message of substance, and the calls that it has made since."""
        entries = self._entries
        for at in (at for at in self._recent if entries[at].kind is Kind.TEXT):
            sentences = weigh(entries[at].text, voice_of(entries, at))
            if at == self._recent[0] or any(sentence.worth >= 0.3 for sentence in sentences):
                if at < self._cut and sentences:
                    label = "The agent's reply" if at == self._recent[0] else "The agent last reported"
                    sizes = (2.1, 200), (1.45, 700), (0.85, 1_800), (0.5, 5_000)
                    lengths = ((worth, f"{label}: {gist(sentences, size)}") for worth, size in sizes)
                    self.shown.add(at)
                    yield from self._lengths(key_of("finding", entries[at].text), *lengths)
                break
        if not self._replied and self._cut == len(entries):
            calls = [entries[at] for at in self._recent if entries[at].tool not in (None, Tool.TODO)]
            if steps := list(dict.fromkeys(map(_step, calls[: 2 * _MOST_STEPS])))[:_MOST_STEPS]:
                text = f"Last calls, oldest first: {'; '.join(reversed(steps))}"
                yield from self._lengths(key_of("progress", text), (1.2, text))

    def _next(self) -> Iterator[Offer]:
        if self._cut < len(self._entries):
            return
        if self._replied:
            text = "Next: the agent had ended its turn; go on from the person's next message."
            yield from self._lengths("next:wait", (2.0, text))
            return
        for at in self._recent:
            entry = self._entries[at]
            sentences = weigh(entry.text, voice_of(self._entries, at)) if entry.kind is not Kind.CALL else ()
            intents = [place for place, sentence in enumerate(sentences) if sentence.intent]
            if intents:
                short = sentences[intents[-1]].text
                long = " ".join(sentence.text for sentence in sentences[max(intents[-1] - 2, 0) :][:8])
                long = short if at in self.shown else long
                label = "Next step, as the agent last put it"
                yield from self._lengths(
                    key_of("next", short), (2.6, f"{label}: {short}"), (1.0, f"{label}: {shorten(long, 700)}")
                )
                return
        if self._requests:
            yield from self._lengths("next:carry-on", (2.0, "Next: carry on with the current request."))


def _step(call: Entry) -> str:
    files = ", ".join(map(posixpath.basename, call.paths))
    return one_line(f"{call.name} {files or short_paths(call.subject[:400])}", 110)
