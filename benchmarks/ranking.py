"""How well the classifier ranks sentences that bind later work above the rest, and its training.

`python -m benchmarks.ranking train` writes the weights again, from `wording/training` and `wording/tuning`.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.figures import Figure, report
from benchmarks.rules import said_in
from benchmarks.wording import FOLDER, ordinary_in, planted_in
from memd.core.extract.binding import BIAS, WEIGHTS, binding, features, probability
from memd.core.text.sentences import sentences
from tests.support.corpus import FILES

EPOCHS, RATE, DECAY = 40, 0.5, 0.0004
LEAST_WEIGHT, LEAST_EXAMPLES = 0.25, 2


def measure() -> Iterator[Figure]:
    binds, passes = _labelled("held_out")
    real = [sentence for packed in FILES for text in said_in(packed) for sentence in sentences(text)[:5]]
    for name, others in ("held-out", passes), ("corpus", real):
        if others:
            bar = sorted(map(binding, others))[len(others) * 9 // 10]
            share = 100 * sum(binding(sentence) > bar for sentence in binds) / len(binds)
            yield Figure(
                f"of {len(binds)} that bind, those above 90% of {len(others)} {name} others", share, "%"
            )


def trained() -> str:
    """The table of weights, by stochastic gradient descent from a fixed seed."""
    binds, passes = _labelled("tuning")
    binds += (FOLDER / "training/binding.txt").read_text().splitlines()
    passes += (FOLDER / "training/passing.txt").read_text().splitlines()
    examples = [(features(text), 1.0, len(passes) / len(binds)) for text in binds]
    examples += [(features(text), 0.0, 1.0) for text in passes]
    weights: dict[str, float] = defaultdict(float)
    counts = Counter(name for found, _, _ in examples for name in found)
    chance = Random(0)
    for epoch in range(EPOCHS):
        chance.shuffle(examples)
        rate = RATE * (1 - epoch / EPOCHS)
        for found, label, importance in examples:
            error = importance * (label - probability(found, weights))
            for name, value in found.items():
                if counts[name] >= LEAST_EXAMPLES:
                    weights[name] += rate * (error * value - DECAY * weights[name])
    kept = {name: weight for name, weight in weights.items() if abs(weight) >= LEAST_WEIGHT or name == BIAS}
    return "".join(f"{name}\t{weight:.1f}\n" for name, weight in sorted(kept.items()))


def _labelled(wording: str) -> tuple[list[str], list[str]]:
    """The sentences of a set that bind, and those that do not."""
    planted = planted_in(wording)
    binds = [text for one in planted for text in (one.rule, one.reversal) if text]
    others = [*ordinary_in(wording), *(one.message.replace(one.rule, " ") for one in planted)]
    return binds, [sentence for text in others for sentence in sentences(text)]


if __name__ == "__main__":
    if sys.argv[1:] == ["train"]:
        Path(str(WEIGHTS)).write_text(trained(), encoding="utf-8")
    else:
        report(measure())
