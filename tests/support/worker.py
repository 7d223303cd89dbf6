"""A scripted model that works like an agent: it calls tools, counts its input, and has a window."""

from collections import deque
from itertools import pairwise

from tests.support.loopback import Call, Raw, Reply

NATIVE_SUMMARY = "A summary that the client's own model wrote."


def tokens_in(request):
    return len(request.raw) // 4


def bash(command):
    return Call("bash", {"command": command, "description": "Run a step"})


class Worker:
    def __init__(self, window):
        self.window = window
        self.steps = deque()  # Each is a call, or a function from the request to a reply.
        self.turns = []  # The requests of the conversation itself.
        self.asides = []  # Requests without tools, such as for a summary.
        self.overflows = 0
        self.aside = lambda request: Reply(NATIVE_SUMMARY)
        self._planned = 0

    def plan(self, steps):
        """Each step prints about 2,500 tokens."""
        for _ in range(steps):
            self._planned += 1
            self.steps.append(bash(f"seq -f 'step {self._planned} found nothing unusual in record %g' 240"))

    def __call__(self, request):
        if (tokens := tokens_in(request)) > self.window:
            self.overflows += 1
            message = f"This model's maximum context length is {self.window} tokens."
            return Raw(400, {"error": {"message": message, "code": "context_length_exceeded"}})
        if not request.tools:
            self.asides.append(request)
            return self.aside(request)
        self.turns.append(request)
        if not self.steps:
            return Reply("Done.", usage=tokens)
        step = self.steps.popleft()
        if callable(step):
            return step(request)
        return Reply("Carrying on.", (step,), thinking="What next?", usage=tokens)

    @property
    def after_compactions(self):
        """Each request that is much shorter than the one before it."""
        return [now for before, now in pairwise(self.turns) if len(now.raw) < 0.8 * len(before.raw)]

    @property
    def cache_breaks(self):
        """How many requests did not begin with the whole of the one before."""
        return sum(now.items[: len(before.items)] != before.items for before, now in pairwise(self.turns))
