"""What memd may do where. Ignored projects, pauses and observe-only mode are all checked here."""

from enum import IntEnum
from typing import NamedTuple

from memd.config import Config, covers
from memd.core.errors import Declined
from memd.store.sessions import SessionState
from memd.store.tables import Pauses


class Need(IntEnum):
    """What a caller is about to do. Each needs all that those before it need."""

    READ = 1  # Look at what is stored.
    FOLLOW = 2  # Take in more, or spend on it.
    SERVE = 3  # Put something before an agent.


class Place(NamedTuple):
    """A project's folder, for when there is no session to ask about yet."""

    project: str
    repository: str = ""
    id: str = ""
    parent: str = ""


class Access:
    """The person's limits on memd."""

    def __init__(self, config: Config, pauses: Pauses) -> None:
        self._config = config
        self._pauses = pauses

    def allows(self, need: Need, where: SessionState | Place) -> bool:
        return self.refusal(need, where) is None

    def require(self, need: Need, where: SessionState | Place) -> None:
        if refusal := self.refusal(need, where):
            raise Declined(refusal)

    def refusal(self, need: Need, where: SessionState | Place) -> str | None:
        if covers(self._config.watch.ignore, where.project, where.repository):
            return "This project is listed under `ignore` in memd's configuration."
        if need >= Need.FOLLOW and self._pauses.hold(where.id, where.parent, where.project):
            return "memd is paused here; `memd resume` starts it again."
        if need >= Need.SERVE and self._config.compact.observe_only:
            return "memd is only observing; `memd show` has what it would have served."
        return None
