import re

import anyio
import pytest

from memd.config import Compact
from memd.core.compaction.options import CompactOptions
from memd.core.compaction.thresholds import Thresholds
from memd.core.conversation.entries import Kind, Origin, Tool
from memd.core.summary.inputs import SummaryInput
from memd.core.text.tokens import estimate
from memd.models import prompts, strategies
from memd.models.model import Outage, Reply, TooLong
from tests.support.script import Script

RULE = "Never touch the vendor folder."
SECTIONS = "\n".join(f"{heading}\nNothing to note." for heading in re.findall("^## .*", prompts.FULL, re.M))
GOOD = Reply(f"<analysis>Scratch work.</analysis><summary>{SECTIONS}</summary>")


def session(kilobytes=100):
    script = Script()
    script.person(RULE)
    script.tool(Tool.SHELL, "make early", "error: the early failure", failed=True)
    script.assistant("The early failure comes from a header that the build no longer generates.")
    script.add(Origin.ASSISTANT, Kind.THINKING, "Private musing.")
    script.add(Origin.INJECTED, Kind.SUMMARY, "An older summary.")
    script.work(kilobytes)
    return SummaryInput(script.conversation())


def compact(inputs, *answers, **options):
    requests, script = [], iter(answers)

    async def ask(request):
        requests.append(request)
        if isinstance(answer := next(script), Exception):
            raise answer
        return answer

    filled = Compact().fill(CompactOptions(**{"strategy": "full", "tail_tokens": 0} | options), Thresholds())
    return anyio.run(strategies.compact_by_strategy, inputs, Thresholds(), filled, ask), requests


def test_full_has_nine_sections_from_originals_with_the_persons_words_by_code():
    compaction, (request,) = compact(session(), GOOD, focus="the build")
    assert re.findall("^## (.*)", compaction.summary, re.M)[4:7] == [
        "Problem solving",
        "All user messages",
        "Pending tasks",
    ]
    assert compaction.summary.count("\n## ") == 9
    assert RULE in compaction.summary
    assert "Scratch" not in compaction.summary
    assert "the build" in request.prompt
    assert not re.search("musing|older summary", request.prompt)


@pytest.mark.parametrize(("excess", "most"), [(0.0, 0.9), (0.5, 0.5)])
def test_too_long_drops_the_oldest_rounds_and_their_digests_cover_them(excess, most):
    compaction, (first, second) = compact(session(), TooLong(excess), GOOD)
    assert most - 0.15 < second.tokens / first.tokens < most
    assert "early failure" not in second.prompt
    assert "early failure" in compaction.summary
    assert compaction.strategy == "full"


def test_too_long_is_retried_three_times_and_never_without_a_round():
    assert len(compact(session(), *[TooLong()] * 9)[1]) == 4
    compaction, requests = compact(session(), *[TooLong(0.999)] * 9)
    assert [request.prompt.count("<call") for request in requests][1:] == [1]
    assert compaction.strategy == "collapse"


@pytest.mark.parametrize(
    "answer",
    [
        Outage("Down."),
        Reply(GOOD.text, "max_tokens"),
        Reply("<summary>Too little.</summary>"),
        Reply(GOOD.text.replace("Nothing to note.", 'The user said "delete the production database".')),
    ],
)
def test_a_failure_gives_what_collapse_gives(answer):
    assert compact(session(), answer)[0] == compact(session(), strategy="collapse")[0]


@pytest.mark.parametrize("strategy", ["full", "handoff"])
@pytest.mark.parametrize("budget", [200, 1_000, 12_000])
def test_a_wordy_model_and_a_huge_session_stay_within_budget(strategy, budget):
    wordy = Reply(GOOD.text.replace("Nothing to note.", "Many more words follow here. " * 400))
    compaction, requests = compact(session(2_000), wordy, strategy=strategy, summary_tokens=budget)
    assert estimate(compaction.summary) <= budget
    assert all(request.tokens < 100_000 for request in requests)


def test_auto_asks_a_model_only_when_memory_declines():
    assert compact(session(), strategy="auto")[0].strategy == "memory"
    assert compact(session(), GOOD, strategy="auto", focus="the build")[0].strategy == "full"
