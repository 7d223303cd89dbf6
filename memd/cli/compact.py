"""`memd compact`: the compaction that would be served now."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from memd.cli.options import AsJson, whole_id
from memd.cli.terminal import printable, progress, say, say_json
from memd.core.errors import MemdError
from memd.figures import thousands
from memd.places import Places
from memd.wire import Wire, session_route

_MODEL_SECONDS = 900


def compact(
    source: Annotated[str, typer.Argument(metavar="FILE|SESSION", help="A transcript, or a session's id.")],
    summary_tokens: Annotated[int | None, typer.Option(help="The summary's budget.")] = None,
    tail_tokens: Annotated[int | None, typer.Option(help="The most to keep as it is; 0 for nothing.")] = None,
    strategy: Annotated[str | None, typer.Option(help="collapse, memory, full, auto or handoff.")] = None,
    focus: Annotated[str | None, typer.Option(help="Give more room to what matches this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the compaction that would be served, and change nothing."""
    wishes = {
        "summary_tokens": summary_tokens,
        "tail_tokens": tail_tokens,
        "strategy": strategy,
        "focus": focus and focus.encode(errors="replace").decode(),
    }
    path = Path(source)
    with progress(f"Compacting {source}"):
        if "/" in source or path.suffix in (".jsonl", ".json") or path.exists():
            compaction = _of_file(path, wishes)
        else:
            wire = Wire(timeout=_MODEL_SECONDS)
            compaction = wire.post(
                session_route(whole_id(source) or source, "compact"), preview=True, **wishes
            )
    if as_json:
        say_json(compaction)
    else:
        say(compaction["summary"])
        print(printable(_footer(compaction)), file=sys.stderr)


def _of_file(path: Path, given: dict[str, Any]) -> Any:
    import msgspec

    from memd import config
    from memd.cli.transcripts import read_transcript
    from memd.core.plan import plan
    from memd.core.wishes import Wishes

    try:
        wishes = msgspec.convert(given, Wishes)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise MemdError(f"--{field.strip('`').replace('_', '-')} is not valid: {problem}.") from None
    places = Places.find()
    settings = config.load(places.config)
    material, thresholds = read_transcript(path)
    wishes = settings.compact.fill(wishes, thresholds)
    if wishes.strategy in ("collapse", "memory"):
        return msgspec.to_builtins(plan(material, thresholds, wishes))

    import anyio

    from memd.models import strategies
    from memd.models.providers import Provider
    from memd.store.projects import repository_of

    provider = Provider(settings.model, places.config.parent)
    allowed = provider.serves(material.project, repository_of(material.project))
    ask = provider.complete if allowed and settings.model.daily_tokens else None
    return msgspec.to_builtins(anyio.run(strategies.compact, material, thresholds, wishes, ask))


def _footer(compaction: dict[str, Any]) -> str:
    before, after = thousands(compaction["tokens_before"]), thousands(compaction["tokens_after"])
    tail = f"kept from {compaction['keep_from']}" if compaction["keep_from"] else "no tail"
    spans = f"{len(compaction['spans'])} spans, by {compaction['strategy']}"
    return f"\n{before} to {after} tokens; {spans}; {tail}."
