"""What an agent gets back after a compaction, where its host does not see to that itself."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from memd.core.conversation import Conversation
from memd.core.entries import Kind
from memd.core.marker import as_context
from memd.core.secrets import mask
from memd.core.tokens import clip

Restorable = Literal["files", "skills", "plan"]

TOTAL_TOKENS = 50_000
FILES = 5
EACH_TOKENS = 5_000
SKILLS_TOKENS = 25_000

_READ_BYTES = 64 * 1024
# Hosts load these by themselves.
_MEMORY_FILES = {"claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", "memory.md"}


def restore(
    conversation: Conversation, cut: int, wanted: Collection[Restorable], listings: Sequence[str], room: int
) -> list[str]:
    """Texts to put after the summary. When not all fit, files go first, then older skills."""
    count, ledger = conversation.count, conversation.ledger

    def block(title: str, text: str) -> str:
        kept = clip(text, EACH_TOKENS, count)
        return as_context(f"{title}{', cut short' * (kept != text)}:\n{kept}")

    def within(budget: int, texts: list[str]) -> list[str]:
        kept = []
        for text in texts:
            if (cost := count(text)) <= budget:
                kept.append(text)
                budget -= cost
        return kept

    texts = [block("The approved plan", ledger.plan)] if "plan" in wanted and ledger.plan else []
    texts += map(as_context, listings)
    if "skills" in wanted:
        skills = [block(f"The skill {name}", body) for name, body in reversed(ledger.skills.items())]
        texts += within(SKILLS_TOKENS, skills)
    if "files" in wanted:
        recent = islice(_recent_files(conversation, cut), FILES)
        texts += [block(f"{path} as it is now", text) for path, text in recent]
    return within(min(TOTAL_TOKENS, room), texts)


def _recent_files(conversation: Conversation, cut: int) -> Iterator[tuple[Path, str]]:
    for name, index in reversed(conversation.ledger.read.items()):
        path = Path(name)
        eligible = index < cut and path.is_absolute() and path.name.lower() not in _MEMORY_FILES
        with suppress(OSError, ValueError):
            if eligible and _was_allowed(conversation, index) and path.is_file():
                with path.open("rb") as file:
                    data = file.read(_READ_BYTES)
                if b"\0" not in data:
                    yield path, mask(data.decode("utf-8-sig", errors="replace"))


def _was_allowed(conversation: Conversation, index: int) -> bool:
    """A file that the agent was refused must not reach it this way."""
    entries = conversation.entries
    later = (entries[at] for at in range(index, len(entries)))
    result = next((e for e in later if e.kind is Kind.RESULT and e.call == entries[index].call), None)
    return result is not None and not result.failed
