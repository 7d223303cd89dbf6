"""A scripted model that checks records, with thinking, parallel calls and images."""

from collections import deque
from threading import Event

from memd.core.text.marker import compaction_id_in
from tests.support.checks import assert_paired
from tests.support.frameworks import PNG
from tests.support.handovers import handover, is_side_request
from tests.support.loopback import Call, Raw, Reply

LIMITS = {"window": 40_000, "max_output": 2_000}
CODE = "harbour code is 4217"


def lookup(arguments):
    lines = [f"record {arguments['record']} has nothing to report in row {row}" for row in range(150)]
    if arguments["record"] == 1:
        lines[75] = f"the {CODE}"
    return "\n".join(lines)


TOOLS = {"lookup": lookup, "photograph": lambda arguments: PNG}


class Clerk:
    """Takes the steps that it is given, and then says that it is done."""

    def __init__(self):
        self.steps = deque()  # Each is a function from the request to a reply.
        self.turns = []
        self.records = 0
        self.sides = []  # The requests for a hand-over. None is answered before `release` is set.
        self.release = Event()
        self.side_reply = Reply(handover())

    def call(self, *calls):
        thought = f"Thought {len(self.turns)}.{len(self.steps)}."
        self.steps.append(lambda request: Reply("", calls, thought, len(request.raw) // 4))

    def work(self, steps):
        """Each step returns about 3,500 tokens and an image, from three calls at once."""
        for _ in range(steps):
            self.records += 2
            lookups = (Call("lookup", {"record": record}) for record in (self.records - 1, self.records))
            self.call(*lookups, Call("photograph", {"record": self.records}))

    def refuse(self):
        message = "prompt is too long: 41000 tokens > 40000 maximum"
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self.steps.append(lambda request: Raw(400, error))

    def __call__(self, request):
        if is_side_request(request):
            self.sides.append(request)
            self.release.wait(60)
            return self.side_reply
        self.turns.append(request)
        if self.steps:
            return self.steps.popleft()(request)
        return Reply("Done.", thinking=f"Last thought {len(self.turns)}.", usage=len(request.raw) // 4)

    @property
    def folds(self):
        """The first request after each."""
        pairs = zip(self.turns, self.turns[1:], strict=False)
        return [after for before, after in pairs if plans_in(before) != plans_in(after)]

    def assert_the_prefix_changed_only_at_folds(self):
        folds = list(map(id, self.folds))
        for number, (before, after) in enumerate(zip(self.turns, self.turns[1:], strict=False), 1):
            assert_paired(after)
            assert beside_messages(before) == beside_messages(after)
            if id(after) not in folds:
                assert messages_of(after)[: len(messages_of(before))] == messages_of(before), number


def plans_in(request):
    lines = (line for item in request.items if item.kind == "text" for line in item.text.split("\n\n"))
    return [plan for line in lines if (plan := compaction_id_in(line))]


def messages_of(request):
    return request.body.get("messages") or request.body["input"]


def beside_messages(request):
    return [request.body.get(field) for field in ("model", "system", "instructions", "tools", "tool_choice")]


def results_in(request):
    return [item.text for item in request.items if item.kind == "result"]
