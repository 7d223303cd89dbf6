"""How many standing rules are found, how many of those found are real, and how fast."""

import lzma
import tempfile
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b
from pathlib import Path

from benchmarks.figures import Figure, milliseconds, report
from memd.core.entries import Origin
from memd.core.rules import find_reversals, find_rules
from memd.hosts import open_source
from tests.support.corpus import FILES

WORDING = Path(__file__).parent / "wording"
MESSAGE = (
    "The nightly import fell over again. I found 3 rows with no id.\n{}\nCan you see where they came from?"
)
AWKWARD = [
    "a",
    " ",
    "\n",
    "a, ",
    '"a ',
    "`",
    "```\n",
    ": ",
    "never {}, ",
    "不要{}，",
    "{}. ",
    "- x {}\n",
    "<log>",
    "said {}: ",
]


def measure() -> Iterator[Figure]:
    planted = (WORDING / "held_out.txt").read_text().splitlines()
    found = sum(any(rule in found for found in find_rules(MESSAGE.format(rule))) for rule in planted)
    yield Figure(
        f"rules found, of {len(planted)} in held-out wording", 100 * found / len(planted), "%", ">= 90"
    )
    if sessions := [said_in(packed) for packed in FILES]:
        shown = [rule for said in sessions for rule in {rule for text in said for rule in find_rules(text)}]
        real = set((WORDING / "real_rules.txt").read_text().split())
        share = 100 * sum(fingerprint(rule) in real for rule in shown) / len(shown)
        yield Figure(f"real rules, of {len(shown)} found in the corpus", share, "%", ">= 80")
        messages = [f"{text} " for said in sessions for text in said]
        yield Figure("finding rules, per corpus message", sum(map(_cost, messages)) / len(messages), "ms")
    small, large = (max(_cost(_repeated(unit, size)) for unit in AWKWARD) for size in (25_000, 100_000))
    yield Figure("the slowest awkward message of 100,000 characters", large, "ms")
    yield Figure("that, over the slowest of a quarter the size", large / small, "x", "<= 6")


def fingerprint(rule: str) -> str:
    """Labels name a sentence by its hash, so that none of the corpus is copied."""
    return blake2b(rule.encode(), digest_size=6).hexdigest()


def said_in(packed: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / packed.stem
        path.write_bytes(lzma.decompress(packed.read_bytes()))
        source = open_source(path)
        batches = [source.pull()]
        while batches[-1].more:
            batches.append(source.pull())
    entries = (entry for batch in batches for record in batch.records for entry in record.entries)
    return [entry.text for entry in entries if entry.origin is Origin.PERSON]


def _repeated(unit: str, size: int) -> str:
    """The numbers defeat the cache of sentences."""
    return "".join(unit.format(size + number) for number in range(size))[:size]


def _cost(text: str) -> float:
    return milliseconds(partial(find_rules, text)) + milliseconds(
        partial(find_reversals, text, ["No mocks."])
    )


if __name__ == "__main__":
    report(measure())
