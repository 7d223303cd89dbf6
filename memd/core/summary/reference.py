"""What a reader looks up: decisions, files, commands that worked, and notes."""

import re
from collections.abc import Iterator
from itertools import islice

from memd.core.extract.commands import Purpose
from memd.core.extract.files import Change
from memd.core.memory.facts import Fact, Line, Section
from memd.core.summary.budget import Candidate, Focus, Part, propose
from memd.core.summary.inputs import SummaryInput
from memd.core.summary.priorities import Priority
from memd.core.text.escaping import one_line
from memd.core.text.paths import is_scratch, is_within, relative, resolved

_NOTE_BYTES = 20_000
_MOST_COMMANDS = 8
_INSTALLED = re.compile(r"/(?:node_modules|site-packages|pkg/mod|\.?cache)/")
_MOST_READ = 40
_TOKENS_FOR_A_FILE = 20


def model_facts(inputs: SummaryInput) -> dict[str, Fact]:
    """What a model has learned and not retired, by key, oldest first."""
    facts: dict[str, Fact] = {}
    for _, insight in inputs.modelled:
        for key in insight.retired:
            facts.pop(key, None)
        for fact in insight.facts:
            facts.pop(fact.key, None)
            facts[fact.key] = fact
    return facts


def decision_candidates(inputs: SummaryInput, budget: int, focus: Focus) -> Iterator[Candidate]:
    facts = (fact for fact in reversed(model_facts(inputs).values()) if fact.section is not Section.STATE)
    most = budget // 80 + 4
    for age, fact in enumerate(facts if focus.terms else islice(facts, most)):
        line = Line(-age, f"- {one_line(fact.text, 1_000)}", fact.key)
        yield propose(Priority.DECISION, Part.DECISIONS, line, age=age, boost=focus(fact.text))


def file_candidates(
    inputs: SummaryInput, budget: int, focus: Focus, *, read: bool = True
) -> Iterator[Candidate]:
    """Changed files and then read ones, newest first. Scratch files and installed ones matter least."""
    files, project = inputs.conversation.ledger.files, resolved(inputs.project)
    changed = list(islice(reversed(files.changed.items()), budget // _TOKENS_FOR_A_FILE + _MOST_READ))
    changed.sort(key=lambda item: is_scratch(item[0], project))
    seen = list(islice(reversed(files.seen.items()), _MOST_READ if read else 0))
    for place, (path, file) in enumerate(changed + seen):
        if file.change:
            is_minor = file.change is Change.DELETED or is_scratch(path, project)
            priority, age = Priority.READ_FILE if is_minor else Priority.CHANGED_FILE, place
        else:
            is_minor = bool(_INSTALLED.search(path)) or not is_within(path, project)
            priority, age = Priority.READ_FILE, place - len(changed) + _MOST_READ * bool(is_minor)
        name = one_line(relative(path, project), 400)
        line = Line(place, f"- {name} ({file.change})" if file.change else f"- {name}", f"file:{path}")
        yield propose(priority, Part.FILES, line, age=age, boost=focus(path))


def command_candidates(inputs: SummaryInput, focus: Focus, shown: set[float]) -> Iterator[Candidate]:
    """Checks, and whatever else was run twice, that last exited 0 or showed no failure; most used first."""
    project = resolved(inputs.project)
    kinds: set[tuple[str, ...]] = set()
    runs = reversed(inputs.conversation.ledger.runs.commands.values())
    for run in sorted(runs, key=lambda run: -min(run.times, 3)):
        command = run.outcome.command
        kind = command.folder, *command.shown.split()[:3]
        is_reusable = command.purpose is not Purpose.PUBLISH and (command.checks or run.times > 1)
        if (
            is_reusable
            and command.typed
            and not run.outcome.failed
            and kind not in kinds
            and run.at not in shown
        ):
            where = f" in {one_line(relative(command.folder, project), 200)}"
            line = Line(
                len(kinds),
                f"- `{command.typed}`{where * (command.folder not in ('', project))}",
                run.outcome.key,
            )
            yield propose(Priority.COMMAND, Part.COMMANDS, line, age=len(kinds), boost=focus(command.typed))
            kinds.add(kind)
        if len(kinds) == _MOST_COMMANDS:
            return


def note_candidates(inputs: SummaryInput, elsewhere: set[str]) -> Iterator[Candidate]:
    """Added and changed lines. An agent can write the file too, so they are never shown as quotes."""
    overlay = inputs.overlay
    changes = (change.now for key, change in overlay.replaced.items() if key not in elsewhere)
    for place, note in enumerate((*overlay.notes, *changes)):
        yield propose(Priority.NOTE, Part.NOTES, Line(place, f"- {one_line(note, 300)}"), age=place)
        yield propose(Priority.PINNED, Part.NOTES, Line(place, f"- {one_line(note, _NOTE_BYTES)}"))
