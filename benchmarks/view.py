"""How long a view of a 170K-token session holds up a model call."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.figures import Figure, milliseconds, percentile, report
from memd.client import Client
from memd.demo.scratch import scratch_folder
from memd.wire import session_route
from tests.support.agent import Agent, filler

TOKENS, SAMPLES = 170_000, 60
POLICIES = {"defaults": {}, "tags and drops": {"tags": True, "drops": True}}


def measure() -> Iterator[Figure]:
    with scratch_folder() as scratch, scratch.daemon():
        floor = median(milliseconds(partial(scratch.wire.get, "/v1/health")) for _ in range(SAMPLES))
        for number, (name, prune) in enumerate(POLICIES.items()):
            # A window that holds it all, unfolded and past the queue's mark: the most work for a view.
            session = Client(scratch.places.data).session(f"view-{number}", window=250_000, prune=prune)
            agent = Agent(session)
            while session.state.get("used", 0) < TOKENS:
                agent.work(1, 400, text="Next I check the build.")
            route = partial(scratch.wire.post, session_route(session.id, "view"), prune=prune)
            alone = [milliseconds(route) for _ in range(SAMPLES)]
            whole = []
            for step in range(SAMPLES):
                agent.history.append({"role": "assistant", "content": filler(100, step)})
                agent.say("Go on.")
                whole.append(milliseconds(partial(session.view, agent.history)))
            trip = f"{floor:.1f} ms for a round trip"
            yield Figure(f"View route, 170K tokens, {name}, median", median(alone), "ms", "<= 25", trip)
            yield Figure(
                f"Client view with its push, {name}, median",
                median(whole),
                "ms",
                "<= 25" if prune else "<= 3",
            )
            yield Figure(f"Client view with its push, {name}, p95", percentile(whole, 0.95), "ms")
            if not prune:
                yield Figure(
                    "Client view that folds 170K tokens",
                    milliseconds(partial(session.wrapup, agent.history)),
                    "ms",
                )


if __name__ == "__main__":
    report(measure())
