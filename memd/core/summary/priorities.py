"""What a summary keeps first when not everything fits. Every such weight is in this file."""

from enum import Enum, unique


@unique
class Priority(float, Enum):
    """The worth of each kind of line, highest first. A line that is worth nothing is never kept.

    A thing that can be told at several lengths is proposed once for each, the longer at a lower priority.
    """

    RULES = 9.0
    HAND_EDIT = 8.0  # A line that the person added to MEMORY.md, or changed there.
    REQUEST = 3.0  # The start of each message of the open request, of a goal, or of a subagent's task.
    PLACE = 2.9  # The folder, worktree and branch.
    HANDOVER = 2.8
    REQUEST_WHOLE = 2.7
    CHECK = 2.6  # A check's last result, or a failure, in a line.
    RUNNING = 2.5  # Background work that is still live.
    TODO = 2.4
    HANDOVER_BACKGROUND = 2.35  # Its decisions and findings.
    LAST_ROUNDS = 2.3  # What the agent last said and did, when no tail shows it.
    CHANGED_FILE = 2.0
    ACTION = 1.9  # A call to a tool that memd does not know, which may have changed the world.
    HISTORY = 1.62  # The first sentence of what a model says came of a message.
    HISTORY_WHOLE = 1.45
    STATE_DETAIL = 1.4  # The longer form of a line of the state, or a todo that is done.
    READ_FILE = 1.3  # A file that was only read, or a scratch file.
    COMMAND = 0.9  # A command that worked.


_HALFWAY = 10  # With this many newer things of its kind, a thing has lost half of what age can take.
_AGELESS_SHARE = 0.5


def worth(priority: Priority, age: float = 0) -> float:
    """`age` counts the newer things of the same kind. It lowers a priority, but only to a floor."""
    return priority * (_AGELESS_SHARE + (1 - _AGELESS_SHARE) / (1 + age / _HALFWAY))
