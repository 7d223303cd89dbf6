"""Earlier states of a ledger. A ledger cannot forget, so a rewind goes on from the last one before it."""

from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from memd.core.extract.ledger import Ledger

T = TypeVar("T")


class Checkpoint(NamedTuple):
    """The ledger as it was when it had taken in so many spans, and so many entries."""

    spans: int
    entries: int
    ledger: Ledger

    def copy(self) -> "Checkpoint":
        return self._replace(ledger=_copied(self.ledger))


def thinned(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    """Fewer the further back they lie, so that a rewind costs in proportion to what it takes back.

    Every second span's lasts twice as long as the others, every fourth's twice as long again, and so on.
    """
    newest = checkpoints[-1].spans
    return [one for one in checkpoints if newest - one.spans <= 2 * (one.spans & -one.spans)]


def _copied(value: T) -> T:
    """What a ledger keeps in its lists, sets and dictionaries is immutable, so copies can share it."""
    if isinstance(value, Struct) and not value.__struct_config__.frozen:
        return type(value)(*map(_copied, astuple(value)))
    return value.copy() if isinstance(value, list | set | dict) else value  # type: ignore[return-value]
