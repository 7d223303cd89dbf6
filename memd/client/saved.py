"""A session's state as one string, for a program to keep wherever it keeps the history."""

import time

import msgspec
from msgspec import Struct

from memd.client.history import Json
from memd.core.errors import MemdError

VERSION = 1

# The count and the time change with every call. Only a change this large is worth another write to a store.
_WINDOW_SHARE = 0.1
_SECONDS = 300.0


class _Versioned(Struct, frozen=True):
    version: int


class Saved(_Versioned, frozen=True):
    """Programs store this, so a field may be added, with a default, but never renamed."""

    state: str  # The engine's part, which only an engine reads.
    unsigned: int  # Thinking up to this message is left out.
    usage: tuple[int, Json] | None  # The provider's last count, with where its response begins.
    used: int
    time: float

    @property
    def last_call(self) -> float:
        """The latest that a model can have been called without this being saved anew."""
        return min(self.time + _SECONDS, time.time())

    def stands_for(self, newer: "Saved", window: int) -> bool:
        return (
            (self.state, self.unsigned) == (newer.state, newer.unsigned)
            and abs(newer.used - self.used) < window * _WINDOW_SHARE
            and newer.time - self.time < _SECONDS
        )

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "Saved":
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
                raise MemdError(
                    f"The saved state has version {version}, from a newer memd; upgrade this one."
                )
            return msgspec.json.decode(text, type=cls)
        except (msgspec.DecodeError, TypeError, UnicodeError):
            raise MemdError("This is not a state that `session.save()` returned.") from None
