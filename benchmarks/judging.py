"""`python -m benchmarks.judging TRANSCRIPT FOLDER`: a compaction as it would be served, for a blind reading.

The session is played from its start, and is compacted at its end. Where memd would have made a side request,
FOLDER/answer-N.md is taken as the model's answer. If that file is missing, the request is written to
FOLDER/request-N.txt and the command stops, with status 3: have a model answer it, and run the command again.
Each compaction that the client made on the way becomes memd's own, which later requests then hold.
The last compaction, with its tail, is printed and written to FOLDER/note.md.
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
from memd.core.conversation.entries import Entry, Header, Kind, Origin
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
        if not answer.exists():
            summary = [f"[user]\n{self.last.summary}"] if self.last else []
            rounds = rendered(self.conversation.entries[first : asked.seen], self.options.request_clip)
            path = folder / f"request-{number}.txt"
            path.write_text("\n\n".join([*summary, *rounds, f"[user]\n{request.prompt}\n"]), encoding="utf-8")
            say(f"Answer {path} ({path.stat().st_size // 1000} KB) in {answer}, then run this again.")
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
            blocks.append(f"[{label(entry)}]\n{both_ends(entry.text, clip) if is_output else entry.text}")
    return blocks


def read(path: Path, lines: int | None) -> tuple[Header, Conversation]:
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    with TemporaryDirectory() as folder:
        cut = Path(folder, path.name.removesuffix(".xz"))
        cut.write_bytes(b"".join(data.splitlines(keepends=True)[:lines]))
        source = open_source(cut)
        conversation = Conversation(records_of(source), load_counter(Places.find().cache))
    return source.header, conversation


def play(options: argparse.Namespace) -> str:
    header, original = read(options.transcript, options.lines)
    ends = [*original.rounds.summaries, len(original.entries)]
    reports = original.meter.reports
    contexts = [reports[max(bisect_left(reports, (end + 1, 0)) - 1, 0)][1] if reports else 0 for end in ends]

    def thresholds_at(index: int) -> Thresholds:
        threshold = options.threshold or contexts[bisect_left(ends, index)]
        return thresholds_for(header.window, host_threshold=threshold, peak=original.meter.peak)

    every = [] if options.no_model else rehearse(original, lambda index: thresholds_at(index).threshold)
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
        if at and any(entry.kind is Kind.SUMMARY for entry in record.entries):
            text = session.compact(ready_at(asked, original, at), thresholds_at(at)).summary
            ours = (replace(one, text=text) if one.kind is Kind.SUMMARY else one for one in record.entries)
            record = replace(record, entries=tuple(ours))
        session.conversation.add(record)
        if found := numbered.pop(len(session.conversation.entries), None):
            session.ask(*found, thresholds_at(found[1].at))
    last = session.compact(ready_at(asked, original, ends[-1]), thresholds_at(ends[-1]))
    tail = rendered(session.conversation.entries[last.covered :], options.tail_clip, for_reader=True)
    return "\n\n".join([last.summary, *(["# The most recent rounds, as they were", *tail] if tail else [])])


def say(text: str) -> None:
    print(text, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "transcript", type=Path, help="Of Claude Code, Codex or pi; it may be packed with xz."
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lines", type=int, help="Read only so many lines of the transcript.")
    parser.add_argument("--no-model", action="store_true", help="Make no side request.")
    parser.add_argument(
        "--newest-only",
        action="store_true",
        help="Make only the last request that is ready at each compaction.",
    )
    parser.add_argument(
        "--threshold", type=int, help="The client's; by default, the context at which each compaction came."
    )
    parser.add_argument("--request-clip", type=int, default=3_000, help="Bytes of each tool call and output.")
    parser.add_argument("--tail-clip", type=int, default=400, help="The same, in the tail.")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    note = play(options)
    (options.folder / "note.md").write_text(f"{note}\n", encoding="utf-8")
    print(note)


if __name__ == "__main__":
    main()
