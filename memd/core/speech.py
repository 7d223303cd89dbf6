"""What a person typed, apart from what they pasted, and its sentences."""

import re
from typing import Literal, NamedTuple

PassageKind = Literal["typed", "log", "code", "quote", "plan"]


class Passage(NamedTuple):
    kind: PassageKind
    text: str


def passages(text: str) -> list[Passage]:
    """Split a message into exact substrings, in order, each typed or pasted."""
    parts = [part.strip() for part in re.split(r"(```.*?(?:```|\Z))", text, flags=re.DOTALL)]
    return [Passage("code" if part.startswith("```") else "typed", part) for part in parts if part]


def sentences(text: str) -> list[str]:
    """Split text into sentences, as exact substrings."""
    return [part.strip() for part in re.split(r"(?<=[.!?])\s|(?<=[。！？])|\n", text) if part.strip()]
