"""The simulated, cache-priced input cost of the corpus, against compacting at the threshold."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, report
from memd.cli.transcripts import records_of
from memd.core.compaction.options import CompactOptions
from memd.core.compaction.thresholds import Thresholds
from memd.core.conversation.conversation import Conversation
from memd.core.summary.inputs import SummaryInput
from memd.core.view.decisions import Pruning
from memd.core.view.replay import replay
from memd.hosts import open_source
from tests.support import corpus

SETTINGS = [
    (Thresholds(200_000, 32_000), 60),
    (Thresholds(200_000, 32_000), 5),
    (Thresholds(128_000, 16_000), 60),
]
TARGETS = {"memd": ">= 0", "memd, drops on": ">= 0", "masking": "", "none": ""}


def measure() -> Iterator[Figure]:
    if not corpus.FILES:
        return
    costs: list[Counter[str]] = [Counter() for _ in SETTINGS]
    dearer = [0 for _ in SETTINGS]
    for packed in corpus.FILES:
        with tempfile.TemporaryDirectory() as folder:
            inputs = SummaryInput(Conversation(records_of(open_source(corpus.unpack(packed, Path(folder))))))
        for number, (thresholds, minutes) in enumerate(SETTINGS):
            played = replay(
                inputs, thresholds, Pruning(cache_minutes=minutes), CompactOptions(strategy="collapse")
            )
            own = {bill.policy: bill.cost for bill in played.bills}
            costs[number].update(own)
            dearer[number] += own["memd"] > own["threshold"]
    for (thresholds, minutes), cost, sessions in zip(SETTINGS, costs, dearer, strict=True):
        setting = f"{thresholds.window // 1000}K window, {minutes} min cache"
        for policy, target in TARGETS.items():
            yield Figure(
                f"Saving, {setting}: {policy}", 100 * (1 - cost[policy] / cost["threshold"]), "%", target
            )
        yield Figure(f"Sessions dearer with memd, {setting}", sessions, f"of {len(corpus.FILES)}")


if __name__ == "__main__":
    report(measure())
