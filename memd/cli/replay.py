"""`memd replay` and `memd wrapup`: what memd would do with a transcript, and folding a session by hand."""

import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memd.cli.options import AsJson, SessionId
from memd.cli.terminal import progress, say, say_json
from memd.core.errors import MemdError
from memd.figures import thousands
from memd.places import Places
from memd.wire import Wire, session_route

if TYPE_CHECKING:
    from memd.core.replay import Replay

_SHAPED_HOSTS = ("pi", "opencode", "client")
_POLICIES = {
    "none": "no management",
    "masking": "masking old output",
    "threshold": "compacting at the threshold",
}


def replay(
    file: Annotated[Path, typer.Argument(help="A transcript.")],
    window: Annotated[
        int | None, typer.Option(min=1_000, max=100_000_000, help="The context window.")
    ] = None,
    cache_minutes: Annotated[
        int | None, typer.Option(min=1, max=10_080, help="The prompt cache's life.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show when memory, spans, drops and compactions would happen in a transcript, and what it would cost."""
    import msgspec

    from memd import config
    from memd.cli.transcripts import read_transcript
    from memd.core.replay import replay as play
    from memd.core.thresholds import thresholds_for
    from memd.core.wishes import Wishes

    settings = config.load(Places.find().config)
    policy = msgspec.structs.replace(
        settings.prune, cache_minutes=cache_minutes or settings.prune.cache_minutes
    )
    with progress(f"Replaying {file}"):
        material, thresholds = read_transcript(file)
        thresholds = thresholds_for(window) if window else thresholds
        played = play(
            material, thresholds, policy, settings.compact.fill(Wishes(strategy="collapse"), thresholds)
        )
    if as_json:
        say_json(msgspec.to_builtins(played))
    elif played.calls:
        say("\n".join([*_timeline(played), "", *_bills(played)]))
    else:
        say("This transcript has no model calls to replay.")


def wrapup(
    session: SessionId,
    focus: Annotated[str | None, typer.Option(help="Give more room to what matches this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fold a session's old rounds now. For pi, OpenCode and the client library, from their next request."""
    if Wire().get(session_route(session))["host"] not in _SHAPED_HOSTS:
        raise MemdError("memd does not shape this client's requests; use /compact in the client.")
    answer = Wire().post(session_route(session, "view"), trigger="manual", focus=focus)
    if as_json:
        say_json(answer)
    else:
        say(answer["notice"])


def _timeline(played: "Replay") -> list[str]:
    lines = [f"{'call':>5}  {'time':11}  {'context':>7}  event"]
    for event in played.events:
        when = time.strftime("%m-%d %H:%M", time.localtime(event.time)) if event.time > 0 else ""
        lines.append(
            f"{event.call + 1:5}  {when:11}  {thousands(event.tokens):>7}  {event.kind} {event.detail}"
        )
    counts = Counter(event.kind for event in played.events)
    return [
        *lines,
        f"\nModel calls: {played.calls}; memory updates: {counts['memory']}; spans: {counts['span']}; "
        f"drops: {counts['drop']}; compactions: {counts['compaction']}.",
    ]


def _bills(played: "Replay") -> list[str]:
    row = "{:28} {:>7} {:>8} {:>11} {:>12} {:>7} {:>11} {:>9}".format
    usual = next(bill.cost for bill in played.bills if bill.policy == "threshold")
    lines = [
        row("policy", "cost", "change", "cache reads", "cache writes", "peak", "compactions", "overflows")
    ]
    for bill in played.bills:
        name, change = _POLICIES.get(bill.policy, bill.policy), f"{bill.cost / max(usual, 1) - 1:+.1%}"
        tokens = map(thousands, (bill.cache_reads, bill.cache_writes, bill.peak))
        lines.append(row(name, thousands(bill.cost), change, *tokens, bill.compactions, bill.overflows))
    return [
        *lines,
        f"\nCost is in input tokens, with cache reads at {played.read_price:g} and writes at "
        f"{played.write_price:g}. Window {thousands(played.window)}; the cache lives "
        f"{played.cache_minutes:g} minutes.",
    ]
