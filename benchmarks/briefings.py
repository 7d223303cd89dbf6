"""`python -m benchmarks.briefings FOLDER TRANSCRIPT...`: the texts for a blind reading of briefings.

A daemon of its own follows the sessions in the order in which they ended. After each, FOLDER/NAME gets:

  briefing.md     what the next session in that session's folder is told
  transcript.txt  the session, with tool calls and output clipped; its first line is its short id
  earlier-ID.txt  the same for each earlier session that the briefing names
"""

import argparse
import lzma
from pathlib import Path

from benchmarks.judging import read, rendered, say, write
from memd.core.conversation.conversation import Conversation
from memd.core.text.tokens import estimate
from tests.support.daemon import Daemon


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("transcripts", type=Path, nargs="+", help="They may be packed with xz.")
    parser.add_argument("--clip", type=int, default=400, help="Bytes of each tool call and output.")
    options = parser.parse_args()
    entries = {path: list(Conversation(read(path)[1]).entries) for path in options.transcripts}
    shown: dict[str, list[str]] = {}
    with Daemon("") as daemon:
        for path in sorted(entries, key=lambda path: max(entry.time for entry in entries[path])):
            plain = daemon.root / path.name.removesuffix(".xz")
            plain.write_bytes(
                lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            )
            session = daemon.get(daemon.follow(plain))
            if session["parent"] or not session["project"].startswith("/"):
                say(f"{path.name} is left out: it is a subagent's, or its folder is no path of this system.")
                continue
            briefing = daemon.wire.post("/v1/briefing", project=session["project"])["text"]
            folder, id = options.folder / plain.stem, session["short_id"]
            folder.mkdir(parents=True, exist_ok=True)
            for earlier in (earlier for earlier in shown if f"[{earlier}:" in briefing):
                write(folder / f"earlier-{earlier}.txt", shown[earlier])
            shown[id] = [f"Session {id}", *rendered(entries[path], options.clip, for_reader=True)]
            write(folder / "transcript.txt", shown[id])
            (folder / "briefing.md").write_text(f"{briefing}\n", encoding="utf-8")
            say(f"{folder / 'briefing.md'}: at most about {estimate(briefing)} tokens")


if __name__ == "__main__":
    main()
