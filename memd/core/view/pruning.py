"""The settings for pruning. Commands load them with the configuration, so this imports little."""

from typing import Annotated

from msgspec import Meta, Struct

from memd.core.compaction.options import Trigger


class Pruning(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[prune]` table of the configuration."""

    trigger: Trigger = "proactive"
    cache_minutes: Annotated[float, Meta(gt=0)] = 60
    keep_results: Annotated[int, Meta(ge=1)] = 5
    drops: bool = False
    tags: bool = False

    @property
    def write_price(self) -> float:
        """Of putting a token in the cache: Anthropic's prices for its five-minute and its one-hour cache."""
        return 1.25 if self.cache_minutes <= 5 else 2.0
