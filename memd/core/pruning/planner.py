"""What to do before one model call. Every mechanism is weighed here, so no two can race."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from memd.core.errors import Declined
from memd.core.material import Material
from memd.core.plan import summary_budget
from memd.core.pruning import folds
from memd.core.pruning.decisions import CACHE_READ, Decision, Fold, Pruning, Reason, Trigger
from memd.core.pruning.drops import Drops, clear_old_results, reminder, run_queue, shorten
from memd.core.pruning.shape import Shape
from memd.core.thresholds import LEAST_SUMMARY_TOKENS, Thresholds
from memd.core.wishes import Wishes

QUEUE_SHARE = 0.65
_WORTHWHILE = 0.9  # A fold that nothing forces must shrink the request at least to this share.


@dataclass(frozen=True)
class Planner:
    """The planner for one call."""

    material: Material
    shape: Shape
    thresholds: Thresholds
    policy: Pruning
    wishes: Wishes
    idle_seconds: float = 0.0

    @property
    def cold(self) -> bool:
        return self.idle_seconds > self.policy.cache_minutes * 60

    def fold_due(self, trigger: Trigger = "proactive") -> Reason | None:
        shape = self.shape
        if trigger != "proactive":
            return trigger
        if shape.stranded:
            return "emergency"
        if self.policy.trigger != "proactive" or shape.used < self.thresholds.fold:
            return None
        if self.cold and (cleared := self.prune()) and cleared.tokens < self.thresholds.fold:
            return None
        return "emergency" if shape.used >= self.thresholds.emergency else "threshold"

    def fold(self, reason: Reason) -> Decision | None:
        """The mildest fold that fits. None if it would gain little and can wait."""
        limit, used = self._limit(reason), self.shape.used
        fitting = next((decision for decision in self._folds(reason) if decision.tokens <= limit), None)
        if fitting is None:
            raise Declined("No fold fits: the system prompt and tools leave too little of the window.")
        if reason in ("emergency", "reactive") or (fitting.fold and fitting.tokens <= used * _WORTHWHILE):
            return fitting
        if reason == "manual":
            raise Declined("There is nothing to compact yet.")
        return None

    def with_fold(self, decision: Decision, fold: Fold) -> Decision:
        """`decision` with a fuller fold in place of its own, unless that would soon need another."""
        fuller = self._measured(replace(decision, fold=fold))
        return fuller if fuller.tokens < self.thresholds.fold * _WORTHWHILE else decision

    def prune(self) -> Decision | None:
        """Whatever is due short of a fold."""
        shape, mark = self.shape, round(self.thresholds.window * QUEUE_SHARE)
        if self.policy.tags != shape.tags:
            return self._decision("tags", self._drops() if self.cold else Drops())
        if self.cold and (decision := self._decision("idle", self._drops(), self._merged())).rewrites:
            return decision
        if (self.policy.drops or shape.tags) and shape.used >= mark:
            decision = self._decision("queue", self._drops())
            if decision.rewrites and self._repays(decision):
                return decision
        text = reminder(shape, mark)
        return shape.decision("remind", reminder=text) if text else None

    def _folds(self, reason: Reason) -> Iterator[Decision]:
        """Mildest first: the usual tail, then that tail with its longest texts cut, then no tail."""
        shape, thresholds, limit = self.shape, self.thresholds, self._limit(reason)
        wishes, target = self._within(min(limit, shape.used)), min(thresholds.after_compaction, limit)
        gentle = reason == "threshold" and not self.cold and not wishes.focus
        summary = summary_budget(thresholds, wishes)
        summary += folds.delta_budget(thresholds, wishes) if gentle and shape.fold else 0
        cut = folds.usual_cut(
            shape, target - shape.overhead - round(summary * shape.conversation.meter.ratio)
        )
        fold = None
        if gentle and shape.fold and cut > shape.start:
            fold = folds.soft_fold(self.material, thresholds, wishes, cut, shape.fold)
        if not fold and (cut > shape.start or shape.fold):
            fold = folds.hard_fold(self.material, thresholds, wishes, cut)
        drops = self._drops()
        yield (decision := self._decision(reason, drops, fold))
        # Halfway to the next fold, so that a small window still shows as much as it safely can.
        shorten(shape.after(decision), (target + min(limit, thresholds.fold)) // 2, drops)
        yield self._decision(reason, drops, fold)
        yield self._decision(reason, Drops(), folds.hard_fold(self.material, thresholds, wishes, shape.end))

    def _limit(self, reason: Reason) -> int:
        """A provider that refused the request has proved the estimate too low, so aim well under it."""
        shape, emergency = self.shape, self.thresholds.emergency
        if reason != "reactive":
            return emergency
        return min(emergency, shape.overhead + (shape.used - shape.overhead) * 2 // 3)

    def _within(self, tokens: int) -> Wishes:
        """The wishes, with a summary small enough to leave most of `tokens` to the rest."""
        share = int((tokens - self.shape.overhead) / self.shape.conversation.meter.ratio / 3)
        budget = min(self.wishes.summary_tokens or share, share)
        return replace(self.wishes, summary_tokens=max(budget, LEAST_SUMMARY_TOKENS))

    def _merged(self) -> Fold | None:
        fold = self.shape.fold
        if not fold or not fold.delta:
            return None
        return folds.hard_fold(self.material, self.thresholds, self._within(self.thresholds.fold), fold.cut)

    def _drops(self) -> Drops:
        drops = run_queue(self.shape, self.policy)
        if self.cold:
            clear_old_results(self.shape, self.policy.keep_results, drops)
        return drops

    def _decision(self, reason: Reason, drops: Drops, fold: Fold | None = None) -> Decision:
        cut = fold.cut if fold else 0
        cleared = {index: text for index, text in drops.cleared.items() if index >= cut}
        removed = tuple(index for index in drops.removed if index >= cut)
        tags = None if self.policy.tags == self.shape.tags else self.policy.tags
        return self._measured(
            self.shape.decision(reason, fold=fold, cleared=cleared, removed=removed, tags=tags)
        )

    def _measured(self, decision: Decision) -> Decision:
        before, after = self.shape, self.shape.after(decision)
        if (
            not decision.fold
        ):  # What the provider counted and memd cannot see, such as images, is still there.
            return replace(decision, tokens=round(before.used * after.size / max(before.size, 1)))
        sizes = {"tokens_before": before.used, "tokens_after": after.size}
        fold = replace(decision.fold, compaction=replace(decision.fold.compaction, **sizes))
        return replace(decision, fold=fold, tokens=after.size)

    def _repays(self, decision: Decision) -> bool:
        """Whether the reads saved until the next fold are worth more than writing the cache again."""
        shape, after = self.shape, self.shape.after(decision)
        responses = {entry.response for entry in shape.conversation.entries[shape.start :]}
        growth = shape.tokens(shape.start, shape.end) / len(responses)
        calls_left = (self.thresholds.fold - shape.used) / growth
        saved = (shape.used - decision.tokens) * CACHE_READ * calls_left
        return saved > (after.size - after.tokens_shared_with(shape)) * (self.policy.write_price - CACHE_READ)
