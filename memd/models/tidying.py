"""Asking a model which of a project's memories say the same thing."""

from collections.abc import Sequence

from msgspec import Struct

from memd.core.text.secrets import mask
from memd.models import prompts
from memd.models.checks import Grounds, parse_object
from memd.models.model import Rejected, Reply, Request
from memd.models.source import tagged

_ANSWER_TOKENS = 4_000


class Merge(Struct):
    lines: list[int]  # From 1.
    text: str


class _Answer(Struct):
    merge: list[Merge]


def tidy_request(memories: Sequence[str]) -> Request:
    numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(memories, 1))
    return Request(prompts.TIDY, tagged("memory", numbered), _ANSWER_TOKENS)


def read_merges(reply: Reply, memories: Sequence[str]) -> list[Merge]:
    """Raises `Rejected` unless each merge is shorter than its own lines and adds nothing to them."""
    merges = parse_object(reply.finished_text(), _Answer).merge
    numbers = [number for merge in merges for number in merge.lines]
    if len(set(numbers)) < len(numbers) or not all(1 <= number <= len(memories) for number in numbers):
        raise Rejected("it names a line twice, or one that is not there")
    for merge in merges:
        source = "\n".join(memories[number - 1] for number in merge.lines)
        if len(merge.lines) < 2 or not 0 < len(merge.text.strip()) < len(source):
            raise Rejected("it merges nothing")
        Grounds(source, typed=()).check(merge.text)
    return [Merge(merge.lines, mask(merge.text)) for merge in merges]
