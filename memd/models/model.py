"""The one interface to a model, and the two ways in which a call can fail."""

import re
from typing import Protocol

from msgspec import Struct

from memd.core.errors import MemdError, Unavailable
from memd.core.handover.timing import CACHE_READ
from memd.core.text.tokens import estimate

# Some templates put the opening tag in the prompt. A closing tag inside a sentence is only spoken of.
_REASONING = re.compile(r"\s*<think>.*?</think>|.*?</think>(?=[ \t]*[\r\n{])", re.DOTALL)

UNKNOWN = "unknown"  # The stop reason from a client that does not tell it.


class Request(Struct, frozen=True):
    """One question for a model."""

    system: str
    prompt: str
    max_tokens: int
    cached: int = 0  # For a side request, the tokens of the session's own request, which `prompt` follows.

    @property
    def is_side(self) -> bool:
        return self.cached > 0

    @property
    def tokens(self) -> int:
        return estimate(self.system) + estimate(self.prompt) + round(self.cached * CACHE_READ)


class Reply(Struct, frozen=True):
    """A model's answer, not yet checked."""

    text: str
    stop_reason: str = "end_turn"
    tokens: int = 0  # Input and output together, cached input at its price; 0 when the provider did not say.
    output_tokens: int = 0

    def finished_text(self) -> str:
        """The answer without the reasoning before it. Raises `Rejected` if the model did not finish."""
        if self.stop_reason in ("refusal", "content_filter"):
            raise Rejected("the model refused")
        if self.stop_reason in ("tool_use", "tool_calls", "tool-calls", "toolUse"):
            raise Rejected("the model called a tool")
        if self.stop_reason not in ("end_turn", "stop", "stop_sequence", UNKNOWN):
            raise Rejected("it was cut off")
        reasoning = _REASONING.match(self.text)
        return self.text[reasoning.end() :].lstrip() if reasoning else self.text


class Model(Protocol):
    """A provider's API."""

    async def complete(self, request: Request, key: str) -> Reply:
        """One call, with no retry and no deadline of its own. Raises `Outage` or `TooLong`."""


class Outage(Unavailable):
    """No answer came, for a reason that has nothing to do with what was asked."""

    def __init__(self, message: str, *, retry_after: float = 0.0, billed: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.billed = billed  # The model may have started work, so the provider may charge for it.


class Rejected(MemdError):
    """This request gave nothing that memd can use."""

    def __init__(self, reason: str, culprit: str = "") -> None:
        super().__init__(f"The model's answer was discarded: {reason}.")
        # For the model's next try only: the culprit is conversation text, which no log may hold.
        self.feedback = f"{reason}: {culprit[:200]}" if culprit else reason


class TooLong(Rejected):
    """The prompt does not fit. A server that cut it in silence `read` only so many tokens."""

    def __init__(self, excess: float = 0.0, read: int = 0) -> None:
        super().__init__(
            f"the server read only {read:,} tokens of the prompt, so raise its context "
            "(for Ollama, set OLLAMA_CONTEXT_LENGTH)"
            if read
            else "the prompt does not fit the model's context, so choose a model with a larger one"
        )
        self.excess = excess  # The share of the prompt that must go, or 0 when the provider did not say.
