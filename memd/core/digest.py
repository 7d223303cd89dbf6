"""A span's summary, made by code."""

from collections.abc import Sequence
from dataclasses import dataclass

from memd.core.entries import Entry, Origin


@dataclass(frozen=True)
class Digest:
    risk: float
    lines: tuple[str, ...]


def digest(entries: Sequence[Entry]) -> Digest:
    said = tuple(entry.text[:200] for entry in entries if entry.origin is Origin.PERSON)
    return Digest(risk=min(1.0, len(said) / 4), lines=said)
