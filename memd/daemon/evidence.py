"""What the daemon has seen of each client. `memd doctor` bases its verdicts on this."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from memd.daemon.sessions.registry import Sessions
from memd.hosts import HOSTS
from memd.store.commits import CommitLog, Logged, Outcome
from memd.store.sessions import SessionState
from memd.store.tables import ShimContacts

_SUMMARISING_SECONDS = 600  # The longest that a client takes from asking memd to writing its own summary.


class Evidence(Struct, frozen=True):
    """When each thing last happened in one client. Zero means never."""

    heard: float = 0.0  # Its shim or its hook called the daemon.
    used: float = 0.0  # It wrote to a transcript.
    served: float = 0.0  # A compaction of memd's went into a conversation.
    own: float = 0.0  # It wrote a summary of its own.
    own_outcome: Outcome | None = None  # What memd did about that one. None if it was not told.
    own_reason: str = ""


@dataclass(frozen=True)
class Witness:
    """Gathers the evidence, from what is stored. It loads no session."""

    sessions: Sessions
    commits: CommitLog
    contacts: ShimContacts

    def heard_from(self, host: str) -> None:
        if any(host == known.name for known in HOSTS):
            self.contacts.note(host)

    def evidence(self) -> dict[str, Evidence]:
        states = self.sessions.all()
        return {host.name: self._of(host.name, [s for s in states if s.host == host.name]) for host in HOSTS}

    def _of(self, host: str, states: Sequence[SessionState]) -> Evidence:
        own = max(states, key=lambda state: state.own_summary, default=None)
        asked = self._asked_before_own_summary(own) if own else None
        return Evidence(
            heard=self.contacts.last(host),
            used=max((state.last_written for state in states), default=0.0),
            served=max((self.commits.last_committed(state.id) for state in states), default=0.0),
            own=own.own_summary if own else 0.0,
            own_outcome=asked.outcome if asked else None,
            own_reason=asked.reason if asked else "",
        )

    def _asked_before_own_summary(self, state: SessionState) -> Logged | None:
        """Memory is added afterwards, and in Codex only at the next prompt, so there is no later bound."""
        last = self.commits.last(state.id)
        if not last or last.outcome in (Outcome.SERVED, Outcome.COMMITTED):
            return None
        return last if last.time > state.own_summary - _SUMMARISING_SECONDS else None
