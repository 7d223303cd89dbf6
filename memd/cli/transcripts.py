"""Reading a whole transcript in this process, for the commands that need no daemon."""

import sys
from collections.abc import Iterator
from pathlib import Path

from memd.core.compaction.thresholds import Thresholds, thresholds_for
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Record
from memd.core.summary.inputs import SummaryInput
from memd.hosts import open_source
from memd.hosts.source import Source
from memd.places import Places
from memd.store.vocabulary import load_counter


def records_of(source: Source) -> Iterator[Record]:
    broken, more = 0, True
    while more:
        batch = source.pull()
        yield from batch.records
        broken, more = broken + batch.broken, batch.more
    if broken:
        print(
            f"memd: broken lines skipped, as not valid JSON or not a valid record: {broken}", file=sys.stderr
        )


def read_transcript(path: Path) -> tuple[SummaryInput, Thresholds]:
    source = open_source(path)
    conversation = Conversation(records_of(source), load_counter(Places.find().cache))
    thresholds = thresholds_for(source.header.window, peak=conversation.meter.peak)
    return SummaryInput(conversation, source.header.project), thresholds
