"""With the whole corpus loaded: how well and how fast search finds, the disk used, and what a model reads."""

import re
from collections.abc import Iterator
from random import Random
from statistics import mean, median

from benchmarks.figures import Figure, milliseconds, report
from benchmarks.rig import rig, socket_floor, until_quiet
from memd.cli.transcripts import records_of
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind
from memd.hosts import open_source
from memd.store.vocabulary import load_counter
from tests.support import corpus
from tests.support.answers import answering, model_table
from tests.support.loopback import Loopback
from tests.support.sandbox import wait_for

SAMPLES = 10  # Of each kind, from each session.
KINDS = {
    "identifiers": re.compile(r"\b(?=\w{8,60}\b)[A-Za-z]+(?:_[A-Za-z0-9]+|(?<=[a-z])[A-Z][a-z0-9]+)+\b"),
    "error strings": re.compile(r"\b(?:\w*Error|error|FAIL\w*|panic|fatal)\b:? [^\n]{15,70}"),
}


def measure() -> Iterator[Figure]:
    if not corpus.FILES:
        return
    fact = {"id": "cause", "text": "A fact of the usual length, which later prompts have to carry. " * 2}
    with rig() as box, Loopback(answering(facts=[fact])) as model:
        box.serve(model_table(model.url, "openai", daily_tokens=10**9))
        paths = {
            box.follow(path): path for path in (corpus.unpack(packed, box.root) for packed in corpus.FILES)
        }
        wait_for(lambda: not box.status()["model"]["queued"], 600)
        until_quiet(box)
        count = load_counter(box.places.cache)
        sessions = {id: Conversation(records_of(open_source(path)), count) for id, path in paths.items()}
        covered = {id: box.post(id, "compact", preview=True)["covered"] for id in sessions}
        for kind, pattern in KINDS.items():
            found, times = [], []
            for id, conversation in sessions.items():
                collapsed = [e for e in conversation.entries[: covered[id]] if e.kind is not Kind.SUMMARY]
                texts = sorted(
                    {" ".join(text.split()) for e in collapsed for text in pattern.findall(e.text)}
                )
                for text in Random(0).sample(texts, min(SAMPLES, len(texts))):
                    for scope in {"session": id}, {}:
                        hits = []
                        times.append(milliseconds(lambda: hits.extend(box.search(text, limit=5, **scope))))  # noqa: B023
                        found.append(any(text in hit["snippet"] for hit in hits))
            yield Figure(
                f"Search for {kind}: in the top five, of {len(found)}", 100 * mean(found), "%", ">= 95"
            )
            yield Figure(f"Search for {kind}: median", median(times), "ms", "<= 20", socket_floor(1_500))
        read = sum(count(request.text) for request in model.requests)
        growth = sum(
            conversation.meter.growth - conversation.meter.overhead for conversation in sessions.values()
        )
        yield Figure(
            f"Model input over context growth, in {len(model.requests)} calls", read / growth, "×", "<= 1"
        )
        box.stop()
        stored = [
            path for path in box.places.data.rglob("*") if path.is_file() and path.parent != box.places.cache
        ]
        sizes = [sum(path.stat().st_size for path in files) for files in (stored, paths.values())]
        yield Figure(
            f"Disk over the {sizes[1] / 1e6:.0f} MB of transcripts", sizes[0] / sizes[1], "×", "<= 1"
        )


if __name__ == "__main__":
    report(measure())
