"""memd beside each framework's own trimmer or summariser, on the same generated conversations.

The model and every summariser are scripted. So this shows what is kept word for word, what is waited for and
how often the prompt's start changes, and nothing about the quality of a summary.
"""

import asyncio
import json
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from benchmarks.figures import Figure
from benchmarks.generated import Generated, research, support
from memd.client import Client
from tests.support import frameworks
from tests.support.loopback import Call, Loopback, Reply, Request
from tests.support.sandbox import Sandbox

WINDOW, MAX_OUTPUT = 16_000, 2_000
TRIGGER = 12_000  # Where memd folds, and so does each rival that can be told.
SUMMARY_SECONDS = 2.0
_KEPT_MESSAGES = 20  # LangChain's default.


def trim_tool_output(driver: Any) -> None:
    from agents import RunConfig
    from agents.extensions import ToolOutputTrimmer

    driver.manage(run_config=RunConfig(call_model_input_filter=ToolOutputTrimmer()))


def summarise_in_middleware(driver: Any) -> None:
    from langchain.agents.middleware import SummarizationMiddleware

    driver.manage(SummarizationMiddleware(driver.model, trigger=("tokens", TRIGGER)))


def keep_recent_messages(driver: Any) -> None:
    """Pydantic AI has no trimmer of its own, only the place for one."""
    from pydantic_ai.capabilities import ProcessHistory

    def recent(messages: list[Any]) -> list[Any]:
        turns = [at for at, one in enumerate(messages) if one.parts[-1].part_kind == "user-prompt"]
        return messages[max((at for at in turns if at <= len(messages) - _KEPT_MESSAGES), default=0) :]

    driver.manage(ProcessHistory(recent))


def slide_the_window(driver: Any) -> None:
    driver.manage(conversation_manager=None)


def summarise_in_the_manager(driver: Any) -> None:
    from strands.agent.conversation_manager import SummarizingConversationManager

    driver.model.update_config(context_window_limit=WINDOW)
    early: Any = {"compression_threshold": TRIGGER / WINDOW}
    driver.manage(conversation_manager=SummarizingConversationManager(proactive_compression=early))


def compact_events(driver: Any) -> None:
    from google.adk.apps.app import EventsCompactionConfig

    config = EventsCompactionConfig(token_threshold=TRIGGER, event_retention_size=_KEPT_MESSAGES)
    driver.manage(events_compaction_config=config)


RIVALS: dict[str, dict[str, Callable[[Any], None]]] = {
    "openai_agents": {"trimmer": trim_tool_output},
    "langchain": {"summariser": summarise_in_middleware},
    "pydantic_ai": {"last messages": keep_recent_messages},
    "strands": {"sliding window": slide_the_window, "summariser": summarise_in_the_manager},
    "google_adk": {"summariser": compact_events},
}


class Playback:
    """The model's and the tools' parts of a conversation. A request with no tools is a summariser's."""

    def __init__(self, talk: Generated) -> None:
        self.prompts = [one["content"] for one in talk.messages if one["role"] == "user"]
        self._responses = deque(one for one in talk.messages if one["role"] == "assistant")
        results = deque(one["content"] for one in talk.messages if one["role"] == "tool")
        names = sorted({call.name for response in self._responses for call in _calls(response)})
        self.tools = dict.fromkeys(names, lambda arguments: results.popleft())
        self.turns: list[Request] = []
        self.summarised: list[Request] = []
        self.times: list[float] = []

    def __call__(self, request: Request) -> Reply:
        if not request.tools:
            self.summarised.append(request)
            time.sleep(SUMMARY_SECONDS)
            return Reply("The work went on as asked. " * 60)
        self.turns.append(request)
        self.times.append(time.perf_counter())
        response = self._responses.popleft()
        return Reply(response["content"] or "", _calls(response), usage=len(request.raw) // 4)


def _calls(response: dict[str, Any]) -> tuple[Call, ...]:
    functions = (call["function"] for call in response.get("tool_calls", ()))
    return tuple(Call(function["name"], json.loads(function["arguments"])) for function in functions)


def play(framework: str, talk: Generated, manage: Callable[[Any], None] | None) -> Playback:
    """With no `manage`, memd is given the history."""
    playback, module = Playback(talk), frameworks.load(framework)
    with (
        Sandbox() as box,
        frameworks.isolated(box),
        Loopback(playback) as model,
        Client(in_process=True) as client,
        asyncio.Runner() as loop,
    ):
        api = "responses" if framework == "openai_agents" else "anthropic"
        driver = module.Driver(model.url, api, box.project, playback.tools)
        if manage:
            manage(driver)
        else:
            limits = {"window": WINDOW, "max_output": MAX_OUTPUT, "fold_at": TRIGGER}
            driver.manage(module.Memd(client, hand_over=False, **limits, **talk.options))
        for prompt in playback.prompts:
            loop.run(driver.say(prompt))
    return playback


def figures(title: str, talks: list[Generated], run: Callable[[Generated], Playback]) -> Iterator[Figure]:
    started = time.process_time()
    plays = list(map(run, talks))
    processor = time.process_time() - started
    for kind, facts in ("actions", lambda talk: talk.actions.values()), ("user's messages", _said):
        kept, readable = [], []
        for talk, playback in zip(talks, plays, strict=True):
            last = playback.turns[-1].text
            given = last + "".join(request.text for request in playback.summarised)
            kept += [all(value in last for value in fact) for fact in facts(talk)]
            readable += [all(value in given for value in fact) for fact in facts(talk)]
        bound = f"of {len(kept)}; {sum(readable)} with all that a summariser was shown"
        yield Figure(f"{title}: {kind} kept", sum(kept), "", floor=bound)
    pairs = [pair for playback in plays for pair in pairwise(playback.turns)]
    changes = sum(after.items[: len(before.items)] != before.items for before, after in pairs)
    yield Figure(f"{title}: prefix changes", changes, "", floor=f"in {len(pairs)} calls")
    yield Figure(f"{title}: largest request", max(len(after.raw) for _, after in pairs) / 4000, "K")
    yield Figure(f"{title}: summaries waited for", sum(len(playback.summarised) for playback in plays), "")
    waits = [after - before for playback in plays for before, after in pairwise(playback.times)]
    yield Figure(f"{title}: time between calls, in all", sum(waits), "s")
    yield Figure(f"{title}: processor time a call", 1000 * processor / len(pairs), "ms")


def _said(talk: Generated) -> list[list[str]]:
    return [[text] for text in {one["content"] for one in talk.messages if one["role"] == "user"}]


def measure() -> Iterator[Figure]:
    warnings.simplefilter("ignore")
    talks = [support(seed=1, orders=40), research(seed=1)]
    for framework, rivals in RIVALS.items():
        play(framework, support(seed=0, orders=1), None)  # So that no import is timed.
        for name, manage in {**rivals, "memd": None}.items():
            yield from figures(f"{framework}, {name}", talks, partial(play, framework, manage=manage))
