"""What a reader looks up: decisions, files with their names, commands that worked, and notes."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from memd.core.memory.facts import Fact, Line, Section
from memd.core.summary.budget import Candidate, Focus, Part, candidate
from memd.core.summary.inputs import SummaryInput
from memd.core.text.escaping import one_line

_NOTE_BYTES = 20_000
_MOST_COMMANDS = 8
_INSTALLED = re.compile(r"/(?:node_modules|site-packages|pkg/mod|\.?cache)/")
# Names come in bands: up to what rank overall, at what worth, and how many of each kind for one file.
_NAME_BANDS = ((50, 1.1, 12), (130, 0.68, 20), (320, 0.58, 30))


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
        yield candidate(max(1.2 - 0.8 * age / most, 0.3) + focus(fact.text), Part.DECISIONS, line)


def file_candidates(inputs: SummaryInput, budget: int, focus: Focus) -> Iterator[Candidate]:
    files = inputs.conversation.ledger.files
    most = min(budget // 60, 60) + 8
    changed = dict(islice(reversed(files.changed.items()), budget // 80 + 20))
    seen = dict(islice(reversed(files.seen.items()), min(most, 40)))
    names = _names_by_file(inputs, budget)
    for place, (path, file) in enumerate((changed | seen).items()):
        if file.change:
            worth = 2.05 if place < 3 else max(1.95 - 1.1 * place / most, 0.75)
        else:
            age = place - len(changed)
            worth = max(1.3 - 1.2 * age / most - age / 100, 0.3)
            elsewhere = path.startswith("/") and not path.startswith(inputs.project)
            worth *= 0.5 if elsewhere or _INSTALLED.search(path) else 1.0
        bonus = focus(path)
        start, key = _named(path, file.change, inputs.project), f"file:{path}"
        yield candidate(worth + bonus, Part.FILES, Line(place, start, key))
        for band, text in names.get(path, ()):
            yield candidate(min(band, worth) + bonus, Part.FILES, Line(place, f"{start}: {text}", key))


@lru_cache(maxsize=2_048)
def _named(path: str, change: str, project: str) -> str:
    inside = one_line(path.removeprefix(posixpath.join(project, "")) if project else path, 400)
    return f"- {inside} ({change})" if change else f"- {inside}"


def _names_by_file(inputs: SummaryInput, budget: int) -> dict[str, list[tuple[float, str]]]:
    """For each file, ever longer lists of the names that it defines and uses, with their worth."""
    files = inputs.conversation.ledger.files
    ranked = files.names(budget // 6)
    so_far: dict[str, tuple[list[str], list[str]]] = {}
    bands: dict[str, list[tuple[float, str]]] = {}
    done = 0
    for rank, worth, most in _NAME_BANDS:
        grown = {}
        for name in ranked[done:rank]:
            home = files.defined_in.get(name)
            if path := home or files.used_in.get(name):
                grown[path] = so_far.setdefault(path, ([], []))
                grown[path][not home].append(name)
        for path, (defined, used) in grown.items():
            defines = [f"defines {', '.join(defined[:most])}"] if defined else []
            uses = [f"uses {', '.join(used[:most])}"] if used else []
            bands.setdefault(path, []).append((worth, "; ".join(defines + uses)))
        done = rank
    return bands


def command_candidates(inputs: SummaryInput, focus: Focus, shown: set[float]) -> Iterator[Candidate]:
    """Checks, and whatever else was worth running twice; most used and most recent first."""
    runs = [
        run
        for run in reversed(inputs.conversation.ledger.runs.values())
        if run.outcome.command.checks or (run.times > 1 and run.outcome.command.runs_something)
    ]
    kinds: set[tuple[str, ...]] = set()
    for run in sorted(runs, key=lambda run: -min(run.times, 3)):
        ended = run.outcome
        kind = tuple(ended.command.shown.split()[:3])
        if ended.command.typed and not ended.failed and kind not in kinds and run.at not in shown:
            worth = 0.9 - 0.08 * len(kinds) + focus(ended.command.typed)
            yield candidate(worth, Part.COMMANDS, Line(len(kinds), f"- `{ended.command.typed}`", ended.key))
            kinds.add(kind)
        if len(kinds) == _MOST_COMMANDS:
            return


def note_candidates(inputs: SummaryInput, elsewhere: set[str]) -> Iterator[Candidate]:
    """Added and changed lines. An agent can write the file too, so they are never shown as quotes."""
    overlay = inputs.overlay
    changes = (change.now for key, change in overlay.replaced.items() if key not in elsewhere)
    for place, note in enumerate((*overlay.notes, *changes)):
        for worth, size in (2.8, 300), (2.7, _NOTE_BYTES):
            yield candidate(worth, Part.NOTES, Line(place, f"- {one_line(note, size)}"))
