"""What memd costs a real Claude Code. Run it under tests/hosts/offline, after tests/hosts/install."""

import subprocess
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.figures import Figure, milliseconds, report
from tests.support.claude_code import FULL, ClaudeCode, prepare
from tests.support.loopback import Call, Loopback, Reply, Request
from tests.support.sandbox import Sandbox, why_not

COMPACTIONS = 7
STEPS = 24  # Between two compactions. Each prints 27 KB, so the context reaches about 170K tokens.
HOOK_RUNS = 40


class Reading:
    """A model that reads until it has filled the window so many times."""

    def __init__(self, compactions: int) -> None:
        self.left = compactions * STEPS
        self.summaries = 0

    def __call__(self, request: Request) -> Reply:
        if "Respond with TEXT ONLY" in request.text:
            self.summaries += 1
            return Reply("<summary>Records were read.</summary>")
        if not self.left:
            return Reply("Done.")
        self.left -= 1
        call = Call("Bash", {"command": f"seq -f 'batch {self.left} has nothing odd in record %g' 720"})
        return Reply("Reading on.", (call,), usage=len(request.raw) // 4 if self.left % STEPS else FULL)


def recorded_times(compactions: int, labelled: bool = True, daemon: str = "running") -> list[float]:
    with Sandbox("claude") as sandbox, Loopback(script := Reading(compactions)) as model:
        prepare(sandbox, model)
        if labelled:
            sandbox.env["CLAUDE_CODE_GATEWAY_HINT_HEADERS"] = "1"
        if daemon != "not installed":
            sandbox.run("memd", "setup", "--yes", "--no-service", "--offline")
        if daemon in ("running", "frozen"):
            sandbox.serve()
        if daemon == "frozen":
            sandbox.enter_context(sandbox.frozen())
        claude = ClaudeCode(sandbox)
        claude.say("Never change the records. Read them all.")
        assert len(claude.compactions) == compactions
        assert script.summaries == (0 if daemon == "running" else compactions)
        return [compaction["duration_ms"] for compaction in claude.compactions]


def hook_against_python() -> Figure:
    with Sandbox() as sandbox:
        sandbox.serve()
        event = f'{{"hook_event_name": "SessionStart", "source": "startup", "cwd": "{sandbox.project}"}}'

        def timed(*command: str) -> float:
            options = {"env": sandbox.env, "input": event.encode(), "capture_output": True}
            return milliseconds(lambda: subprocess.run(command, check=True, **options))

        hook = ["memd-hook", "claude-code", str(sandbox.places.socket)]
        pairs = [(timed(*hook), timed(sys.executable, "-c", "pass")) for _ in range(HOOK_RUNS)]
    ours, bare = map(median, zip(*pairs, strict=True))
    return Figure(
        "memd-hook, with its round trip, over bare Python", ours / bare, "x", "<= 2", f"{bare:.0f} ms"
    )


def measure() -> Iterator[Figure]:
    yield hook_against_python()
    if reason := why_not("claude"):
        print(f"Claude Code is not measured: {reason}.", file=sys.stderr)
        return
    alone = median(recorded_times(3, daemon="not installed"))
    floor = f"{alone:.0f} ms with no memd and a model that answers at once"
    for route in "preferred", "direct":
        times = recorded_times(COMPACTIONS, labelled=route == "preferred")
        name = f"Claude Code's recorded compaction, {route} route"
        yield Figure(f"{name}, median", median(times), "ms", "<= 250", floor)
        yield Figure(f"{name}, slowest", max(times), "ms")
    for state in "stopped", "frozen":
        delay = median(recorded_times(3, daemon=state)) - alone
        yield Figure(f"Delay to its own compaction, daemon {state}", delay, "ms", "<= 2000")


if __name__ == "__main__":
    report(measure())
