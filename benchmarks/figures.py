"""What a benchmark reports, and how it is timed and printed."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    target: str = ""  # Such as "<= 5" or ">= 95".
    floor: str = ""  # What the machine alone needs for the same work, measured in the same run.

    @property
    def missed(self) -> bool:
        if not self.target:
            return False
        sign, limit = self.target.split()
        return self.value > float(limit) if sign == "<=" else self.value < float(limit)


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def percentile(samples: Iterable[float], share: float) -> float:
    ordered = sorted(samples)
    return ordered[min(len(ordered) - 1, int(len(ordered) * share))]


def report(figures: Iterable[Figure]) -> None:
    for figure in figures:
        value = f"{figure.value:.3g}" if figure.value < 100 else f"{figure.value:.0f}"
        target = f"target {figure.target}{' MISSED' * figure.missed}" if figure.target else ""
        floor = f"floor: {figure.floor}" if figure.floor else ""
        print(f"{figure.name:62} {value:>6} {figure.unit:5} {target:22} {floor}".rstrip(), flush=True)
