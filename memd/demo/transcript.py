"""The story, written out as Claude Code would have recorded it."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from random import Random
from typing import Any
from uuid import UUID

from memd.core.tokens import estimate
from memd.demo.story import PROJECT, TASKS, Task

_OVERHEAD_TOKENS = 8_000
_START = datetime(2026, 3, 2, 13, tzinfo=UTC)
_NOUNS = ["account", "attempt", "delivery", "endpoint", "event", "outbox", "payload", "secret", "worker"]
_VERBS = ["load", "save", "count", "archive", "validate", "expire", "describe", "refresh"]
_FUNCTION = '''def {verb}_{noun}(db, {noun}_id, *, limit={limit}):
    """{Verb} the {noun} for one {other}."""
    rows = db.query("SELECT * FROM {noun} WHERE {other}_id = %s LIMIT %s", {noun}_id, limit)
    if not rows:
        raise LookupError(f"no {noun} {{{noun}_id}}")
    metrics.increment("{noun}.{verb}", len(rows))
    return [{Noun}.from_row(row) for row in rows]

'''


class Recording:
    """Each method gives the lines that one step adds. The same seed gives the same session."""

    def __init__(self, seed: int = 0) -> None:
        self._random = Random(seed)
        self.id = self._uuid()
        self._last: str | None = None
        self._time = _START
        self._context = _OVERHEAD_TOKENS

    def session(self, tasks: int = len(TASKS)) -> Iterator[bytes]:
        """Once through the story fills a context of about 170K tokens; more tasks repeat it."""
        for task in islice(cycle(TASKS), tasks):
            yield from self._work_on(task)

    def person(self, text: str) -> bytes:
        return self._row("user", {"content": text})

    def assistant(self, text: str) -> bytes:
        return self._response({"type": "text", "text": text})

    def compaction(self, summary: str, tokens_after: int) -> bytes:
        row = self._row("user", {"content": summary}, isCompactSummary=True)
        self._context = tokens_after
        return row

    def tool(self, name: str, output: str, failed: bool = False, **arguments: object) -> bytes:
        id = f"toolu_{self._uuid()[-12:]}"
        call = self._response({"type": "tool_use", "id": id, "name": name, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        return call + self._row("user", {"content": [result]})

    def read(self, module: str) -> bytes:
        code = "".join(self._function() for _ in range(self._random.randint(17, 23)))
        listing = "\n".join(f"{number:4}\t{line}" for number, line in enumerate(code.splitlines(), 1))
        return self.tool("Read", listing, file_path=f"{PROJECT}/courier/{module}.py")

    def _work_on(self, task: Task) -> Iterator[bytes]:
        source, test = f"courier/{task.module}.py", f"tests/test_{task.module}.py"
        command = f"pytest {test} -q"
        yield self.person(task.request)
        yield self._todo(task, "in_progress")
        yield self.assistant("Let me look at how this works today.")
        yield self.tool("Grep", f"{source}:41:def {task.function}(db, now):", pattern=task.function)
        for module in [task.module, *self._random.sample(_NOUNS, 7)]:
            yield self.read(module)
        check = f"def test_{task.function}(db, clock):\n    assert {task.function}(db, clock.now())\n"
        yield self.tool("Write", "File created.", file_path=f"{PROJECT}/{test}", content=check)
        report = f"Exit code 1\nFAILED {test}::test_{task.function} - {task.failure}\n1 failed in 0.84s"
        yield self.tool("Bash", report, failed=True, command=command)
        yield self.assistant(task.finding)
        if task.outcome:
            old, new = f"def {task.function}(db, now):", f"def {task.function}(db, now, *, policy=DEFAULT):"
            yield self.tool(
                "Edit", "Updated.", file_path=f"{PROJECT}/{source}", old_string=old, new_string=new
            )
            yield self.tool("Bash", ".\n1 passed in 0.79s", command=command)
            yield self._todo(task, "completed")
            yield self.assistant(task.outcome)

    def _todo(self, task: Task, status: str) -> bytes:
        return self.tool("TodoWrite", "Todos updated.", todos=[{"content": task.title, "status": status}])

    def _function(self) -> str:
        (noun, other), verb = self._random.sample(_NOUNS, 2), self._random.choice(_VERBS)
        words = {"noun": noun, "other": other, "verb": verb, "Noun": noun.title(), "Verb": verb.title()}
        return _FUNCTION.format(limit=self._random.randrange(10, 500, 10), **words)

    def _response(self, block: dict[str, Any]) -> bytes:
        usage = {"input_tokens": self._context, "output_tokens": estimate(json.dumps(block))}
        return self._row("assistant", {"content": [block], "id": f"msg_{self._uuid()[-12:]}", "usage": usage})

    def _row(self, role: str, message: dict[str, Any], **flags: bool) -> bytes:
        parent, self._last = self._last, self._uuid()
        self._time += timedelta(seconds=self._random.randint(2, 40))
        self._context += estimate(json.dumps(message["content"]))
        row = {
            "type": role,
            "uuid": self._last,
            "parentUuid": parent,
            "sessionId": self.id,
            "cwd": PROJECT,
            "timestamp": self._time.isoformat(),
            "message": {"role": role, **message},
        }
        return json.dumps(row | flags).encode() + b"\n"

    def _uuid(self) -> str:
        return str(UUID(int=self._random.getrandbits(128), version=4))
