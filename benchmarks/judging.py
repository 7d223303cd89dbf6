"""`python -m benchmarks.judging TRANSCRIPT [FOLDER]`: the texts for a blind reading of one compaction.

With no FOLDER, the client's own compactions are listed. Otherwise the session is cut where the client made
the one that `--cut` names, or at its end, and FOLDER gets:

  before.txt     the transcript up to the cut, with no summary in it, for whoever writes the questions
  after.txt      what the session really did next
  client.md      the client's own summary
  no-model.md    memd's compaction without a model, and its tail
  request-N.txt  each side request: what the session's model would have before it, then memd's message
  note.md        memd's compaction with the hand-over, and its tail

FOLDER/answer-N.md is taken as the model's answer to a request. At the first that is missing the command
stops, with status 3: have a model answer, and run it again. Each compaction that the client made before the
cut becomes memd's own, which the later requests then hold.
"""

import argparse
import lzma
import sys
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from memd.cli.transcripts import records_of
from memd.core.compaction.compact import Compaction, compact
from memd.core.compaction.options import CompactOptions, summary_budget
from memd.core.compaction.thresholds import Thresholds, thresholds_for
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Entry, Header, Kind, Origin, Record
from memd.core.conversation.spans import label
from memd.core.handover.handover import Handover
from memd.core.handover.rehearsal import Asked, ready_at, rehearse, unbranched
from memd.core.summary.inputs import SummaryInput
from memd.core.text.clipping import both_ends
from memd.hosts import open_source
from memd.models.handover import Context, side_request
from memd.models.model import Rejected, Reply
from memd.places import Places
from memd.store.vocabulary import load_counter

UNANSWERED = 3
_ENTRIES_AFTER = 80
_CALL_BYTES = 1_000  # Enough for a commit message or a small edit, which are the agent's own work.


@dataclass
class Session:
    """The session as it goes on under memd."""

    header: Header
    conversation: Conversation
    options: argparse.Namespace
    handovers: list[Handover] = field(default_factory=list)
    last: Compaction | None = None

    def inputs(self, seen_at_most: float = float("inf")) -> SummaryInput:
        ready = [handover for handover in self.handovers if handover.seen <= seen_at_most]
        return SummaryInput(self.conversation, self.header.project, all_handovers=ready)

    def ask(self, number: int, asked: Asked, thresholds: Thresholds) -> None:
        first, folder = self.last.covered if self.last else 0, self.options.folder
        budget = summary_budget(thresholds, CompactOptions())
        question, request = side_request(self.inputs(), Context("", first, asked.seen), budget, asked.used)
        answer = folder / f"answer-{number}.md"
        summary = [f"[user]\n{self.last.summary}"] if self.last else []
        rounds = rendered(self.conversation.entries[first : asked.seen], self.options.request_clip)
        write(folder / f"request-{number}.txt", [*summary, *rounds, f"[user]\n{request.prompt}"])
        if not answer.exists():
            say(f"Answer that request in {answer}, then run this again.")
            sys.exit(UNANSWERED)
        try:
            self.handovers.append(question.read(Reply(answer.read_text(encoding="utf-8-sig"))))
        except Rejected as rejection:
            say(f"{answer}: {rejection}")

    def compact(self, ready: list[Asked], thresholds: Thresholds) -> Compaction:
        options = CompactOptions(tail_tokens=0 if self.header.host == "codex" else None)
        self.last = compact(self.inputs(ready[-1].seen if ready else 0), thresholds, options)
        return self.last


def rendered(entries: list[Entry], clip: int, *, for_reader: bool = False) -> list[str]:
    """Whatever the person and the agent said is whole. A tail has no thinking."""
    blocks = []
    for entry in entries:
        left_out = entry.kind is Kind.THINKING or (entry.origin, entry.kind) == (Origin.INJECTED, Kind.TEXT)
        if entry.text.strip() and entry.kind is not Kind.SUMMARY and not (for_reader and left_out):
            is_output = entry.kind in (Kind.CALL, Kind.RESULT, Kind.SKILL) or left_out
            size = max(clip, _CALL_BYTES) if entry.kind is Kind.CALL else clip
            blocks.append(f"[{label(entry)}]\n{both_ends(entry.text, size) if is_output else entry.text}")
    return blocks


def read(path: Path) -> tuple[Header, list[Record]]:
    with TemporaryDirectory() as folder:
        plain = Path(folder, path.name.removesuffix(".xz"))
        plain.write_bytes(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())
        source = open_source(plain)
        records = list(records_of(source))
    return source.header, records


def summary_in(record: Record) -> Entry | None:
    return next((entry for entry in record.entries if entry.kind is Kind.SUMMARY), None)


def play(header: Header, original: Conversation, options: argparse.Namespace, *, model: bool) -> list[str]:
    """The last compaction and its tail."""
    ends = [*original.rounds.summaries, len(original.entries)]
    reports = original.meter.reports
    contexts = [reports[max(bisect_left(reports, (end + 1, 0)) - 1, 0)][1] if reports else 0 for end in ends]

    def thresholds_at(index: int) -> Thresholds:
        threshold = options.threshold or contexts[bisect_left(ends, index)]
        return thresholds_for(header.window, host_threshold=threshold, peak=original.meter.peak)

    every = rehearse(original, lambda index: thresholds_at(index).threshold) if model else []
    newest = {one for end in ends for one in ready_at(every, original, end)[-1:]}
    asked = (
        sorted(newest) if options.newest_only else [one for one in every if one <= max(newest, default=())]
    )
    for number, one in enumerate(asked, 1):
        say(
            f"Request {number}: {one.due.name}, at {one.used:,} of {thresholds_at(one.at).threshold:,} tokens"
        )

    session = Session(header, Conversation(count=original.count), options)
    numbered = {one.at: (number, one) for number, one in enumerate(asked, 1)}
    for record in unbranched(original):
        at = len(session.conversation.entries)
        if at and summary_in(record):
            text = session.compact(ready_at(asked, original, at), thresholds_at(at)).summary
            ours = (replace(one, text=text) if one.kind is Kind.SUMMARY else one for one in record.entries)
            record = replace(record, entries=tuple(ours))
        session.conversation.add(record)
        if found := numbered.pop(len(session.conversation.entries), None):
            session.ask(*found, thresholds_at(found[1].at))
    last = session.compact(ready_at(asked, original, ends[-1]), thresholds_at(ends[-1]))
    tail = rendered(session.conversation.entries[last.covered :], options.tail_clip, for_reader=True)
    return [last.summary, *(["# The most recent rounds, as they were", *tail] if tail else [])]


def write(path: Path, blocks: list[str]) -> None:
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    say(f"{path}: {path.stat().st_size // 1000} KB")


def say(text: str) -> None:
    print(text, file=sys.stderr)


def write_case(header: Header, records: list[Record], cut: int, options: argparse.Namespace) -> None:
    folder, clip = options.folder, options.transcript_clip
    folder.mkdir(parents=True, exist_ok=True)
    original = Conversation(records[:cut], load_counter(Places.find().cache))
    write(folder / "before.txt", rendered(original.entries, clip, for_reader=True))
    if after := [entry for record in records[cut:] for entry in record.entries]:
        write(folder / "after.txt", rendered(after[:_ENTRIES_AFTER], clip, for_reader=True))
        write(folder / "client.md", [entry.text for entry in after if entry.kind is Kind.SUMMARY][:1])
    write(folder / "no-model.md", play(header, original, options, model=False))
    write(folder / "note.md", play(header, original, options, model=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcript", type=Path, help="It may be packed with xz.")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--cut", type=int, help="The number of one of the client's compactions.")
    parser.add_argument(
        "--newest-only",
        action="store_true",
        help="Make only the last request that is ready at each compaction.",
    )
    parser.add_argument(
        "--threshold", type=int, help="The client's; by default, the context at which each compaction came."
    )
    parser.add_argument("--request-clip", type=int, default=3_000, help="Bytes of each tool call and output.")
    parser.add_argument("--transcript-clip", type=int, default=1_000, help="The same, around the cut.")
    parser.add_argument("--tail-clip", type=int, default=400, help="Bytes of each output in the tail.")
    options = parser.parse_args()
    header, records = read(options.transcript)
    cuts = dict(enumerate((at for at, record in enumerate(records) if at and summary_in(record)), 1))
    if not options.folder:
        for number, at in cuts.items():
            used = next((record.usage for record in reversed(records[:at]) if record.usage), 0)
            size = summary.size if (summary := summary_in(records[at])) else 0
            print(f"{number}: at {used:,} tokens, with a summary of {size:,} bytes")
    elif options.cut is None or options.cut in cuts:
        write_case(header, records, cuts.get(options.cut, len(records)), options)
    else:
        parser.error(f"the client made {len(cuts)} compactions")


if __name__ == "__main__":
    main()
