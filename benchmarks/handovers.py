"""What hand-overs would cost over the corpus, and how often one would be ready for a compaction."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, percentile, report
from memd.cli.transcripts import records_of
from memd.core.compaction.cut import MOST_TOKENS
from memd.core.compaction.thresholds import thresholds_for
from memd.core.conversation.conversation import Conversation
from memd.core.handover.rehearsal import priced, ready_at, rehearse
from memd.hosts import open_source
from tests.support import corpus

USUAL, OLDER = 167_000, 155_000  # Claude Code's thresholds in a window of 200K.
MOST_OVERSHOOT = 15_000


def automatic(path: Path) -> list[int | None]:
    """For each of Claude Code's compactions, the context at which it came, or None if it was asked for."""
    rows = (json.loads(line) for line in path.read_bytes().splitlines() if b'"compactMetadata":' in line)
    told = (row["compactMetadata"] for row in rows if row.get("subtype") == "compact_boundary")
    return [one["preTokens"] if one["trigger"] == "auto" else None for one in told]


def threshold_of(host: str, window: int, peak: int, contexts: list[int | None]) -> int:
    """What the client would have told memd. No transcript records it."""
    if host == "codex" and window:
        return window * 9 // 10
    if known := [context for context in contexts if context]:
        return USUAL if min(known) >= USUAL else OLDER
    has_long_window = peak > USUAL + MOST_OVERSHOOT and host == "claude-code"
    return thresholds_for(1_000_000 if has_long_window else window, peak=peak).threshold


def measure() -> Iterator[Figure]:
    sessions, behind = [], []
    for packed in corpus.FILES:
        with tempfile.TemporaryDirectory() as folder:
            path = corpus.unpack(packed, Path(folder))
            source = open_source(path)
            conversation = Conversation(records_of(source))
            contexts = automatic(path) if source.header.host == "claude-code" else []
        threshold = threshold_of(source.header.host, source.header.window, conversation.meter.peak, contexts)
        asked = rehearse(conversation, lambda _, threshold=threshold: threshold)
        sessions.append(priced(asked, conversation))
        cuts = conversation.rounds.summaries
        # A session that was continued from another begins with a summary of that one.
        for cut, before, context in zip(cuts[::-1], [0, *cuts][-2::-1], contexts[::-1], strict=False):
            ready = [one.seen for one in ready_at(asked, conversation, cut) if one.at > before]
            if context and cut:
                behind.append(conversation.meter.tokens(ready[-1], cut) if ready else None)
    if not sessions:
        return
    shares = [100 * one.cost / max(one.session_cost, 1) for one in sessions]
    share = 100 * sum(one.cost for one in sessions) / sum(one.session_cost for one in sessions)
    fresh = [tokens for tokens in behind if tokens is not None and tokens <= MOST_TOKENS]
    yield Figure("Side requests", sum(one.requests for one in sessions), f"in {len(sessions)} sessions")
    yield Figure("Their share of the cache-priced cost", share, "%", "<= 5")
    yield Figure("The same, in the dearest session", max(shares), "%")
    yield Figure("Automatic compactions of Claude Code", len(behind), "")
    yield Figure("With a hand-over ready", 100 * (1 - behind.count(None) / len(behind)), "%", ">= 95")
    yield Figure("With one that is no further back than a tail reaches", 100 * len(fresh) / len(behind), "%")
    yield Figure("Tokens since it, median", percentile(fresh, 0.5), "")


if __name__ == "__main__":
    report(measure())
