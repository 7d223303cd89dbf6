"""Every weight in the table of priorities is the reason why something is kept."""

import importlib
import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pytest

import memd.core
from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Job, JobKind, JobStatus, Stop, Todo, Tool
from memd.core.memory.facts import Fact, Insight, Overlay, Section
from memd.core.summary import layout, memory_layout, priorities
from memd.core.summary.inputs import SummaryInput
from memd.core.text.marker import stamp
from memd.hosts import messages
from memd.models.handover import Context, side_request
from memd.models.model import Reply
from tests.support.daemon import used
from tests.support.handovers import GOAL, handover
from tests.support.script import Script

SOURCE = Path(priorities.__file__).read_text()
WEIGHT = r"(?m)^( *)({}) = [\d.]+"
BUDGETS = (12_000, *range(176, 600, 20), *range(600, 5_000, 100))
PADDING = "The dashboard was showing a gap, and it looks like that was slow. "

# What some budget has room for, and loses when the weight is zero.
KEPT_BY = {
    "RULES": "“Never touch the vendor folder.”",
    "HAND_EDIT": "Ask the night shift first.",
    "NOTE": "Ask the night shift first.",
    "REQUEST": "Now rebuild the index.",
    "PLACE": "Folder: /app",
    "HANDOVER": GOAL,
    "PINNED": "The note ends here.",
    "REQUEST_WHOLE": "The request's middle.",
    "CHECK": "`pytest` FAILED",
    "RUNNING": "subagent a71f",
    "TODO": "Rotate the keys",
    "HANDOVER_BACKGROUND": "The queue stays.",
    "LAST_ROUNDS": "the agent called",
    "UNSEEN_CALL": "wc -l rows.csv",
    "LIKELY_RULE": "Hands off the ledger tables.",
    "MESSAGE_START": "Look at screen 0.",
    "CHANGED_FILE": "index.py (edited)",
    "MESSAGE": "That was chart 9.",
    "READ_FILE": "- schema.sql",
    "HISTORY": "The queue was never flushed.",
    "OUTCOME_START": "Screen 9 is fixed.",
    "HISTORY_WHOLE": "It is flushed on exit now.",
    "STATE_DETAIL": "ticked off: Draft the notice",
    "MESSAGE_WHOLE": "The essay went on.",
    "DECISION": "Retries are capped at three.",
    "FINDING": "the index is stale",
    "OUTCOME": "Paragraph 3 on screen 9",
    "OUTCOME_WHOLE": "Paragraph 11 on screen 9",
    "COMMAND": "- `make docs`",
    "STEP": "Edited index.py",
    "FOCUS": "Screen 1 is fixed.",
    "AGELESS_SHARE": "Screen 0 is fixed.",
    "RISK_SHARE": "Screen 2 is fixed.",
}
KEPT_OF_A_PROGRAM = {
    "OPERATOR": "Speak only of parcels.",
    "EARLIER_RECORD": "The old record's middle.",
    "ACTION_COUNT": "refund, 12 calls, left out",
    "ACTION": "A-1 | 1",
    "SIDE_ACTION": "A-1 | 1",
    "ACTION_BRIEF": "why-11",
    "ACTION_DETAIL": "A short way in.",
    "CALL_WHOLE": "A long way in.",
    "LOOKUP": "key=parcel-9",
    "LOOKUP_DETAIL": "depot=north",
}


@cache
def session():
    script = Script()
    script.person("Never touch the vendor folder.")
    script.tool(Tool.SHELL, "make docs", exit_code=0)
    script.tool(Tool.SHELL, "make docs", exit_code=0)
    script.assistant("Understood.")
    script.person(f"{PADDING * 4}Hands off the ledger tables. {PADDING * 4}")
    script.assistant("Understood.")
    script.person(f"{PADDING * 50}The essay went on. {PADDING * 50}")
    script.assistant("Understood.")
    for n in range(10):
        script.person(f"Look at screen {n}. {PADDING * 3}That was chart {n}. {PADDING * 3}")
        script.work(4)
        paragraphs = [f"Paragraph {k} on screen {n}. {PADDING * 2}" for k in range(14 if n == 9 else 1)]
        script.assistant("\n\n".join([f"Screen {n} is fixed.", *paragraphs]), stop=Stop.ENDED)
    script.person(f"Now rebuild the index. {PADDING * 9}The request's middle. {PADDING * 9}")
    script.tool(Tool.AGENT, "Audit the logs", jobs=(Job("a71f", JobStatus.RUNNING, JobKind.SUBAGENT),))
    script.tool(Tool.TODO, todos=[Todo("Draft the notice", "completed"), Todo("Rotate the keys", "pending")])
    script.assistant(f"The search misses rows because the index is stale. {PADDING * 9}")
    script.tool(Tool.READ, paths=["/app/schema.sql"])
    script.assistant("Now I'll write the rebuild, one table at a time, in the index module:")
    script.tool(Tool.EDIT, paths=["/app/index.py"])
    script.tool(Tool.SHELL, "wc -l rows.csv")
    script.tool(Tool.SHELL, "make build", exit_code=0)
    script.tool(Tool.SHELL, "pytest", "1 failed", exit_code=1)
    for _ in range(5):
        script.tool(Tool.SHELL, "ls")
    return script.conversation()


def programs_session(also_codes):
    old = stamp("0" * 12, f"\n## Files\n{PADDING * 12}The old record's middle. {PADDING * 400}")
    said = [{"role": "user", "content": old}, {"role": "system", "content": "Speak only of parcels."}]
    for n in range(12):
        note = f"{PADDING * 2}A short way in. {PADDING * 4}A long way in. {n}"
        said += used("refund", "ok", order=f"A-{n}", amount=n, why=f"why-{n}", note=note)
    said += used("get_parcel", '{"depot": "north"}', key="parcel-9")
    said += used("Write", "ok", file_path="/app/a.py") * also_codes
    said += [{"role": "assistant", "content": "Done."}] * 9
    return Conversation(messages.read("anthropic", one, str(at)) for at, one in enumerate(said))


def inputs_for(name):
    if name in KEPT_OF_A_PROGRAM:
        return SummaryInput(programs_session(also_codes=name == "SIDE_ACTION"))
    conversation = session()
    inputs = SummaryInput(conversation, "/app")
    if name.startswith(("HANDOVER", "HISTORY", "UNSEEN")):
        seen = len(conversation.entries) - 20 * (name == "UNSEEN_CALL")
        question, _ = side_request(inputs, Context("", 0, seen), 12_000, 100_000)
        history = "[1] The queue was never flushed. It is flushed on exit now."
        answer = handover(history=history, Decisions="The queue stays.")
        return SummaryInput(conversation, "/app", all_handovers=[question.read(Reply(answer))])
    if name == "DECISION":
        fact = Fact("model:retries", Section.DECISIONS, KEPT_BY[name])
        insight = Insight(("An account.",) * 4, 0.5, facts=(fact,))
        return SummaryInput(conversation, "/app", {conversation.sealed[0].key: insight})
    if name in ("HAND_EDIT", "NOTE", "PINNED"):
        note = f"Ask the night shift first. {PADDING * 20}The note ends here."
        return SummaryInput(conversation, "/app", overlay=Overlay(notes=(note,)))
    return inputs


def writers_without(name):
    """The two layouts, from a fresh copy of their package in which one weight is zero."""
    table = ModuleType(priorities.__name__)
    exec(re.sub(WEIGHT.format(name), r"\1\2 = 0.0", SOURCE), table.__dict__)
    real = {key: sys.modules.pop(key) for key in list(sys.modules) if key.startswith("memd.core.summary")}
    sys.modules[table.__name__] = table
    try:
        with patch.object(memd.core, "summary"):
            return [
                importlib.import_module(f"memd.core.summary.{one}") for one in ("layout", "memory_layout")
            ]
    finally:
        sys.modules.update(real)


@pytest.mark.parametrize("name", [name for _, name in re.findall(WEIGHT.format("[A-Z][A-Z_]*"), SOURCE)])
def test_something_is_lost_when_a_weight_is_zero(name):
    inputs, zeroed = inputs_for(name), writers_without(name)

    def keeps(budget, record, memory):
        if name == "HAND_EDIT":
            return any(KEPT_BY[name] in fact.text for fact in memory.memory_facts(inputs, budget))
        focus = "fixed" * (name == "FOCUS")
        kept = (KEPT_BY | KEPT_OF_A_PROGRAM)[name]
        return kept in record.write_summary(inputs, inputs.conversation.spans(), budget, focus).text

    assert any(keeps(budget, layout, memory_layout) and not keeps(budget, *zeroed) for budget in BUDGETS)
