"""How many standing rules are found, how many of those found are real, and how fast."""

import lzma
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b
from pathlib import Path

from benchmarks.figures import Figure, milliseconds, report
from benchmarks.wording import FOLDER, Planted, is_chinese, ordinary_in, planted_in
from memd.core.conversation.entries import Entry, Kind, Origin
from memd.core.extract.dialogue import Dialogue
from memd.core.extract.rules import find_rules
from memd.hosts import open_source
from tests.support.corpus import FILES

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


def measure(wording: str = "held_out") -> Iterator[Figure]:
    yield from _accuracy(wording)
    if sessions := [said_in(packed) for packed in FILES]:
        shown = [rule for said in sessions for rule in {rule for text in said for rule in find_rules(text)}]
        yield Figure("rules found in the corpus", len(shown), "")
        yield Figure("  not real", sum(not is_labelled_real(rule) for rule in shown), "", "<= 0")
        messages = [f"{text} " for said in sessions for text in said]
        yield Figure("finding rules, per corpus message", sum(map(_cost, messages)) / len(messages), "ms")
    small, large = (max(_cost(_repeated(unit, size)) for unit in AWKWARD) for size in (25_000, 100_000))
    yield Figure("the slowest awkward message of 100,000 characters", large, "ms")
    yield Figure("that, over the slowest of a quarter the size", large / small, "x", "<= 6")


def _accuracy(wording: str) -> Iterator[Figure]:
    planted, ordinary = planted_in(wording), ordinary_in(wording)
    for language, chinese in ("English", False), ("Chinese", True):
        rules = [one for one in planted if is_chinese(one.message) == chinese]
        others = [text for text in ordinary if is_chinese(text) == chinese]
        yield Figure(f"{language} rules found, of {len(rules)}", sum(map(_is_found, rules)), "")
        false = sum(bool(find_rules(text)) for text in others)
        yield Figure(f"{language} ordinary messages that yield a rule, of {len(others)}", false, "")
    real = [one.overlaps(rule) for one in planted for rule in find_rules(one.message)]
    real += [False for text in ordinary for _ in find_rules(text)]
    yield Figure(f"real rules, of {len(real)} found in both", 100 * sum(real) / len(real), "%", ">= 95")


def _is_found(planted: Planted) -> bool:
    return any(planted.rule in rule for rule in find_rules(planted.message))


def is_labelled_real(rule: str) -> bool:
    """Labels name a sentence by its hash, so that none of the corpus is copied."""
    return blake2b(rule.encode(), digest_size=6).hexdigest() in (FOLDER / "real_rules.txt").read_text()


def said_in(packed: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / packed.stem
        path.write_bytes(lzma.decompress(packed.read_bytes()))
        source = open_source(path)
        batches = [source.pull()]
        while batches[-1].more:
            batches.append(source.pull())
    entries = (entry for batch in batches for record in batch.records for entry in record.entries)
    return [
        entry.text for entry in entries if entry.origin is Origin.PERSON and entry.kind is not Kind.ANSWER
    ]


def _repeated(unit: str, size: int) -> str:
    """The numbers defeat the cache of sentences."""
    return "".join(unit.format(size + number) for number in range(size))[:size]


def _cost(text: str) -> float:
    return milliseconds(partial(Dialogue().add, Entry("", Origin.PERSON, Kind.TEXT, text), 0, 1, None))


if __name__ == "__main__":
    report(measure(*sys.argv[1:]))
