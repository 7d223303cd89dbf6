"""What a reader looks up: decisions, files with their names, commands that worked, and notes."""

import posixpath
from collections.abc import Iterator
from itertools import islice

from memd.core.extract.files import File
from memd.core.extract.lines import Line, one_line
from memd.core.facts import Fact, Section
from memd.core.material import Material
from memd.core.render.budget import COMMANDS, DECISIONS, FILES, NOTES, Offer, offer
from memd.core.render.focus import Focus

_NOTE_BYTES = 20_000
_MOST_COMMANDS = 12
_NAME_BANDS = ((30, 1.05), (80, 0.8), (150, 0.6), (260, 0.42), (450, 0.3))  # Rank, and worth up to it.


def model_facts(material: Material) -> dict[str, Fact]:
    """What a model has learned and not retired, by key, oldest first."""
    facts: dict[str, Fact] = {}
    for _, insight in material.modelled:
        for key in insight.retired:
            facts.pop(key, None)
        for fact in insight.facts:
            facts.pop(fact.key, None)
            facts[fact.key] = fact
    return facts


def decision_offers(material: Material, budget: int, focus: Focus) -> Iterator[Offer]:
    facts = (fact for fact in reversed(model_facts(material).values()) if fact.section is not Section.STATE)
    most = budget // 80 + 4
    for age, fact in enumerate(facts if focus.terms else islice(facts, most)):
        line = Line(-age, f"- {one_line(fact.text, 1_000)}", fact.key)
        yield offer(max(1.2 - 0.8 * age / most, 0.3) + focus(fact.text), DECISIONS, line)


def file_offers(material: Material, budget: int, focus: Focus) -> Iterator[Offer]:
    files = material.conversation.ledger.files
    most = budget // 60 + 8
    changed = dict(islice(reversed(files.changed.items()), 2 * most))
    seen = dict(islice(reversed(files.seen.items()), min(most, 60)))
    names = _names_by_file(material, budget)
    for place, (path, file) in enumerate((changed | seen).items()):
        if file.change:
            worth = 2.05 if place < 3 else max(1.95 - 1.1 * place / most, 0.4)
        else:
            age = place - len(changed)
            worth = max(1.3 - 1.2 * age / most - age / 100, 0.3)
        bonus = focus(path)
        start = f"- {_shown(path, file, material.project)}"
        yield offer(worth + bonus, FILES, Line(place, start, f"file:{path}"))
        for band, (defined, used) in names.get(path, {}).items():
            parts = (
                f"{verb} {', '.join(some)}" for verb, some in (("defines", defined), ("uses", used)) if some
            )
            line = Line(place, f"{start}: {'; '.join(parts)}", f"file:{path}")
            yield offer(min(band, worth) + bonus, FILES, line)


def _shown(path: str, file: File, project: str) -> str:
    inside = path.removeprefix(posixpath.join(project, "")) if project else path
    return f"{one_line(inside, 400)} ({file.change})" if file.change else one_line(inside, 400)


def _names_by_file(material: Material, budget: int) -> dict[str, dict[float, tuple[list[str], list[str]]]]:
    """For each file and band of worth, the names up to that band that it defines, and that it uses."""
    files = material.conversation.ledger.files
    ranked = iter(files.names(min(budget // 8, _NAME_BANDS[-1][0])))
    so_far: dict[str, tuple[list[str], list[str]]] = {}
    bands: dict[str, dict[float, tuple[list[str], list[str]]]] = {}
    done = 0
    for rank, worth in _NAME_BANDS:
        grown = set()
        for name in islice(ranked, rank - done):
            home = files.defined_in.get(name)
            if path := home or files.used_in.get(name):
                so_far.setdefault(path, ([], []))[not home].append(name)
                grown.add(path)
        for path in grown:
            defined, used = so_far[path]
            bands.setdefault(path, {})[worth] = defined.copy(), used.copy()
        done = rank
    return bands


def command_offers(material: Material, focus: Focus, shown: set[float]) -> Iterator[Offer]:
    """Checks, and whatever else was worth running twice; most used and most recent first."""
    runs = [
        run
        for run in reversed(material.conversation.ledger.runs.values())
        if not run.outcome.failed and run.at not in shown and (run.outcome.checks or run.times > 1)
    ]
    kinds: set[tuple[str, ...]] = set()
    for run in sorted(runs, key=lambda run: -min(run.times, 3)):
        command = run.outcome.command
        kind = tuple(command.split()[:3])
        if kind not in kinds and not command.endswith("…") and len(kinds) < _MOST_COMMANDS:
            worth = 0.95 - 0.07 * len(kinds) + focus(command)
            yield offer(worth, COMMANDS, Line(len(kinds), f"- `{command}`", run.outcome.key))
            kinds.add(kind)


def note_offers(material: Material, elsewhere: set[str]) -> Iterator[Offer]:
    """Added and changed lines. An agent can write the file too, so they are never shown as quotes."""
    overlay = material.overlay
    changes = (change.now for key, change in overlay.replaced.items() if key not in elsewhere)
    for place, note in enumerate((*overlay.notes, *changes)):
        for worth, size in (2.8, 300), (2.7, _NOTE_BYTES):
            yield offer(worth, NOTES, Line(place, f"- {one_line(note, size)}"))
