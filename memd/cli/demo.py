"""`memd demo`: the whole job, on a made-up session."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memd.cli.options import AsJson
from memd.cli.terminal import say, say_json
from memd.figures import thousands
from memd.wire import session_route

if TYPE_CHECKING:
    from memd.demo.scratch import Scratch

_MEMORY_LINES = 14
_PAUSE_SECONDS = 0.02


def demo(as_json: AsJson = False) -> None:
    """Run a daemon in a scratch folder, feed it a long session, and compact that."""
    from memd.demo.scratch import scratch_folder

    tell: Callable[[str], None] = (lambda text: None) if as_json else say
    with scratch_folder() as scratch, scratch.daemon():
        tell(f"A daemon is running in {scratch.places.data}, with no model and no network.")
        tell("An agent is at work, and memd follows its transcript:\n")
        session = _feed(scratch, tell)
        memory = Path(session["memory_path"]).read_text(encoding="utf-8")
        started = time.perf_counter()
        compaction = scratch.wire.post(session_route(session["id"], "compact"))
        milliseconds = (time.perf_counter() - started) * 1000
    if as_json:
        say_json(
            {"session": session, "memory": memory, "compaction": compaction, "milliseconds": milliseconds}
        )
        return
    say(_framed("MEMORY.md begins", memory.splitlines()[:_MEMORY_LINES]))
    say(_framed("The context is full. The agent asks for a compaction", compaction["summary"].splitlines()))
    before, after = thousands(compaction["tokens_before"]), thousands(compaction["tokens_after"])
    say(f"\nCompacted {before} to {after} tokens in {milliseconds:.1f} ms, measured at the socket.")
    say("`memd setup` does the same for your own agents.")


def _feed(scratch: "Scratch", tell: Callable[[str], None]) -> Any:
    from memd.demo.transcript import Recording

    recording = Recording()
    path = scratch.root / f"{recording.id}.jsonl"
    seen = {"memory_updates": 0, "spans_staged": 0}
    with path.open("ab", buffering=0) as transcript:
        for step in recording.session():
            transcript.write(step)
            session = scratch.wire.post("/v1/sessions", transcript=str(path))
            if news := _news(seen, session):
                filled = 24 * session["context_tokens"] // session["window"]
                tell(f"  {'#' * filled:.<24} {thousands(session['context_tokens']):>5}  {news}")
            seen = session
            time.sleep(_PAUSE_SECONDS)
    return seen


def _news(before: dict[str, Any], now: dict[str, Any]) -> str:
    if now["memory_updates"] and not before["memory_updates"]:
        return "MEMORY.md written"
    if now["spans_staged"] > before["spans_staged"]:
        return f"span s{now['spans_staged']} staged, MEMORY.md at update {now['memory_updates']}"
    return ""


def _framed(title: str, lines: list[str]) -> str:
    return "\n".join([f"\n{title}:\n", *(f"  | {line}".rstrip() for line in lines)])
