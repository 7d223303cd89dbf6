"""A request as the decisions so far have left it, and its size."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from memd.core.conversation.conversation import Conversation
from memd.core.conversation.entries import Kind
from memd.core.conversation.meter import MESSAGE_OVERHEAD
from memd.core.text.marker import compaction_id_in
from memd.core.view.decisions import Decision, Fold, Reason


class Piece(NamedTuple):
    """What one tag names: a message's text with its files, or a call with its result."""

    tag: int  # The index of the entry that carries the tag.
    texts: tuple[int, ...]
    call: int | None = None


class Shape:
    """A conversation with decisions applied to it. It is valid until the conversation changes."""

    def __init__(self, conversation: Conversation, decisions: Sequence[Decision], overhead: int = 0) -> None:
        """`overhead` is the client's own figure for what it sends beside the messages."""
        self.conversation = conversation
        self.decisions = decisions
        self.overhead = max(overhead, conversation.meter.overhead)
        self.cleared = {index: text for decision in decisions for index, text in decision.cleared.items()}
        self.removed = {index for decision in decisions for index in decision.removed}
        self.tags = next((d.tags for d in reversed(decisions) if d.tags is not None), False)
        self.rewrite = next((decision for decision in reversed(decisions) if decision.rewrites), None)
        self.fold = self._fold_in_force()
        # The first entry that is surely in the request. A host's own summary may have a tail before it.
        self.start = self.fold.cut if self.fold else _last_summary(conversation)
        self.end = len(conversation.entries)
        # Thinking is signed against all that precedes it, so none outlasts a change to that.
        self.fresh = max(min(self.rewrite.at, self.end) if self.rewrite else 0, conversation.rounds.floor)

    def decision(self, reason: Reason, at: int | None = None, **fields: Any) -> Decision:
        at = self.end if at is None else at
        return Decision(reason, at, self.conversation.rounds.checksums[at], **fields)

    def after(self, decision: Decision) -> "Shape":
        return Shape(self.conversation, [*self.decisions, decision], self.overhead)

    @cached_property
    def used(self) -> int:
        """The provider's last report, or the estimate made at a later rewrite, plus what came since."""
        reports = self.conversation.meter.reports
        at, tokens = reports[-1] if reports else (0, 0)
        if self.rewrite and (rewritten := self.rewrite.rests_on(self.conversation)) >= at:
            at, tokens = rewritten, self.rewrite.tokens
        outdated = not self.fold and at < self.conversation.rounds.floor
        return self.size if outdated or not tokens else tokens + self.tokens(at, self.end)

    @cached_property
    def size(self) -> int:
        """The whole request, by estimate alone."""
        leading = sum(map(self.text_tokens, self.fold.texts)) if self.fold else 0
        return self.overhead + leading + self.tokens(self.start, self.end)

    @property
    def stranded(self) -> bool:
        """Whether a late result has come for a call on the other side of the fold."""
        if not self.fold:
            return False
        entries, rounds = self.conversation.entries, self.conversation.rounds
        results = (at for at in range(self.start, self.end) if entries[at].kind is Kind.RESULT)
        first = next(results, None)
        return first is not None and rounds.start_of(first) < self.start

    def shows(self, index: int) -> bool:
        """Whether an entry is in the request as it was written."""
        return index >= self.start and index not in self.cleared and index not in self.removed

    def tokens(self, start: int, stop: int) -> int:
        if start >= self.fresh and not (self.cleared or self.removed):  # None of them has been changed.
            return self.conversation.meter.tokens(start, max(start, stop))
        return sum(map(self.entry_tokens, range(start, stop)))

    def tokens_shared_with(self, earlier: "Shape") -> int:
        """How much of the request's start is as it was, and so can still be read from the cache."""
        ours, theirs = (shape.fold.texts if shape.fold else [] for shape in (self, earlier))
        if ours != theirs:
            return self.overhead + (self.text_tokens(ours[0]) if ours[:1] == theirs[:1] else 0)
        entries = range(self.start, self.end)
        changed = next((at for at in entries if self.entry_tokens(at) != earlier.entry_tokens(at)), self.end)
        return self.size - self.tokens(changed, self.end)

    def entry_tokens(self, index: int) -> int:
        kind = self.conversation.entries[index].kind
        stale = kind is Kind.THINKING and index < self.fresh
        if stale or index in self.removed or (kind is Kind.SUMMARY and self.fold):
            return 0
        if index in self.cleared:
            return self.text_tokens(self.cleared[index])
        return self.conversation.meter.tokens(index, index + 1)

    def text_tokens(self, text: str) -> int:
        return round(self.conversation.count(text) * self.conversation.meter.ratio) + MESSAGE_OVERHEAD

    @cached_property
    def pieces(self) -> list[Piece]:
        """Those that are surely in the request, oldest first."""
        return self.pieces_from(self.start)

    def pieces_from(self, start: int) -> list[Piece]:
        entries = self.conversation.entries
        pieces: list[Piece] = []
        calls: dict[str, int] = {}
        messages: dict[str, list[int]] = {}
        for index in range(start, self.end):
            entry = entries[index]
            if entry.kind is Kind.TEXT:
                messages.setdefault(entry.id, []).append(index)
            elif entry.kind is Kind.CALL:
                calls[entry.call] = index
            elif entry.kind is Kind.RESULT and entry.call in calls and index not in self.removed:
                pieces.append(Piece(index, (index,), calls.pop(entry.call)))
        for texts in messages.values():
            pieces.append(Piece(max(texts, key=lambda index: len(entries[index].text)), tuple(texts)))
        return sorted(pieces, key=lambda piece: piece.tag)

    def _fold_in_force(self) -> Fold | None:
        """The newest fold, unless the host has since made a compaction of its own."""
        folds = [(decision.at, decision.fold) for decision in self.decisions if decision.fold]
        if not folds:
            return None
        (at, newest), floor = folds[-1], self.conversation.rounds.floor
        if floor <= at:
            return newest
        recorded = compaction_id_in(self.conversation.entries[floor - 1].text)
        return newest if any(fold.compaction.id == recorded for _, fold in folds) else None


def _last_summary(conversation: Conversation) -> int:
    """Where the host's last compaction begins, or zero. A base and a delta that came back are one."""
    at = max(conversation.rounds.floor - 1, 0)
    return 0 if at == 1 and conversation.entries[0].kind is Kind.SUMMARY else at
