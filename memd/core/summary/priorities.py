"""What a summary keeps first when not everything fits. Every such weight is in this file."""

from enum import Enum, unique


@unique
class Priority(float, Enum):
    """The worth of each kind of line, highest first. A line that is worth nothing is never kept.

    A thing that can be told at several lengths is proposed once for each, the longer at a lower priority.
    """

    OPERATOR = 9.5  # A system or developer message that a program sent along the way.
    RULES = 9.0
    HAND_EDIT = 8.0  # A line that the person added to MEMORY.md, or changed there.
    NOTE = 3.1  # The start of a note from MEMORY.md.
    REQUEST = 3.0  # The start of each message of the open request, of a goal, or of a subagent's task.
    PLACE = 2.9  # The folder, worktree and branch.
    HANDOVER = 2.8
    PINNED = 2.75  # A span that the person pinned or corrected, and the rest of a note.
    REQUEST_WHOLE = 2.7
    ACTION_COUNT = 2.66  # How often a tool that may change the world was called.
    ACTION = 2.64  # What tells each of those calls from the others.
    CHECK = 2.6  # A check's last result, or a failure, in a line.
    RUNNING = 2.5  # Background work that is still live.
    TODO = 2.4
    HANDOVER_BACKGROUND = 2.35  # Its decisions and findings.
    LAST_ROUNDS = 2.3  # What the agent last said and did, when no tail shows it.
    UNSEEN_CALL = 2.25  # A call that the hand-over did not see, and no tail shows.
    EARLIER_RECORD = 2.23  # A record that came back, of history that memd does not have.
    CHANGED_FILE = 2.22
    LIKELY_RULE = 2.2  # A sentence of the person's that may bind later work, whatever its age.
    MESSAGE_START = 2.1  # An earlier message of the person's, in a few lines.
    MESSAGE = 1.95  # That message as typed, with long pastes shrunk.
    SIDE_ACTION = 1.9  # In a coding session, the calls of a tool that nobody has described.
    READ_FILE = 1.75  # A file that was only read, or a scratch file.
    ACTION_BRIEF = 1.7  # The main arguments of each action, and its status.
    HISTORY = 1.62  # The first sentence of what a model says came of a message.
    OUTCOME_START = 1.5  # The start of the message that closed a turn, or a model's line on a span.
    HISTORY_WHOLE = 1.45
    STATE_DETAIL = 1.4  # The longer form of a line of the state, or a todo that is done.
    MESSAGE_WHOLE = 1.35  # The rest of a very long message that was all typed.
    LOOKUP = 1.28  # What a tool that only reads was asked.
    DECISION = 1.25  # A fact that a model drew from a span.
    FINDING = 1.2  # What the agent reported, or the document that it read, in a turn that has not closed.
    OUTCOME = 1.1  # The opening of every paragraph and item of a closing message.
    ACTION_DETAIL = 1.05  # More of an action's arguments and result.
    LOOKUP_DETAIL = 1.0  # What a lookup found.
    OUTCOME_WHOLE = 0.95
    COMMAND = 0.9  # A command that worked.
    STEP = 0.8  # The latest edits and subagents' reports, in a turn that has not closed.
    CALL_WHOLE = 0.7  # The long values of an action.


FOCUS = 1.4  # What a line gains by holding the words of the focus that was asked for.
AGELESS_SHARE = 0.5  # Of a priority, the part that age cannot take.
RISK_SHARE = 0.5  # The part of its age that a span is spared when its risk is 1.

_HALFWAY = 10  # With this many newer things of its kind, a thing has lost half of what age can take.


def worth(priority: Priority, age: float = 0, risk: float = 0.0) -> float:
    """`age` counts the newer things of the same kind. It lowers a priority, but only to a floor."""
    felt = age * (1 - RISK_SHARE * risk)
    return priority * (AGELESS_SHARE + (1 - AGELESS_SHARE) / (1 + felt / _HALFWAY))
