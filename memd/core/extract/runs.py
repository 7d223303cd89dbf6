"""What came of the commands that a session ran: checks, steps of version control, and branches."""

import re

from msgspec import Struct, field
from msgspec.structs import replace

from memd.core.conversation.entries import Entry
from memd.core.extract.commands import Check, Outcome, Purpose, action_of, outcome, output_of
from memd.core.extract.shell import steps
from memd.core.text.paths import is_within, resolved

_MOST_COMMANDS = 200
_MOST_CHECKS = 40
_BRANCH_CHARS = 2_000
_CONCLUDED_BY_A_COMMIT = ("git merge", "git cherry-pick", "git revert", "git stash")
_ON_BRANCH = re.compile(
    r"^(?:Switched to (?:a new |and reset )?branch '|Already on '|On branch |## (?=\S+\.\.\.)"
    r"|\[(?=\S+ (?:\(root-commit\) )?[0-9a-f]{7,12}\] ))([^\s']+?)(?:['\s]|\.\.\.|$)",
    re.MULTILINE,
)


class Run(Struct, frozen=True, gc=False):
    """One run of a command."""

    outcome: Outcome
    at: int  # The index of the entry that ended it.
    edits: int  # How many edits the session had made by then.
    times: int  # How often the same command had run in the same folder.
    newest_of: tuple[Check, ...]  # Its checks that no later run has tried again.


class Runs(Struct):
    """The runs that still tell something, oldest first."""

    commands: dict[tuple[str, str], Run] = field(default_factory=dict)  # By folder and command.
    checks: list[Run] = field(default_factory=list)  # The last result of each check.
    actions: dict[str, Run] = field(default_factory=dict)  # The last commit, the last push, and so on.

    def add(self, call: Entry, result: Entry, earlier: str, at: int, edits: int) -> None:
        ended = outcome(call, result, earlier)
        command = ended.command
        # A call that was refused, blocked or interrupted has an error and no status. It shows nothing.
        never_ran = result.failed and result.exit_code is None and not (command.checks and ended.failed)
        if never_ran or command.purpose in (Purpose.LOOK, Purpose.CHORE):
            return
        before = self.commands.pop((command.folder, command.shown), None)
        run = Run(ended, at, edits, before.times + 1 if before else 1, ended.checks)
        self.commands[command.folder, command.shown] = run
        if len(self.commands) > _MOST_COMMANDS:
            del self.commands[next(iter(self.commands))]
        if ended.checks:
            older = (_without(old, ended.checks) for old in self.checks[-_MOST_CHECKS:])
            self.checks = [*(old for old in older if old.newest_of), run]
        if command.purpose is Purpose.PUBLISH:
            for action in filter(None, map(action_of, steps(call.subject, call.workdir or call.folder))):
                self._add_action(action, run)

    def add_unfinished(self, call: Entry, result: Entry, earlier: str, at: int, edits: int) -> None:
        """An agent that sees a check fail seldom waits for its end."""
        if outcome(call, result, earlier).failed:
            self.add(call, result, earlier, at, edits)

    def _add_action(self, action: str, run: Run) -> None:
        """A retry answers the whole command line that failed, and a commit answers a conflict."""
        earlier = [self.actions.pop(action, None)]
        if action == "git commit" and not run.outcome.failed:
            earlier += map(self.actions.get, _CONCLUDED_BY_A_COMMIT)
        answered = [old for old in earlier if old and old.outcome.failed and old is not run]
        self.actions = {name: old for name, old in self.actions.items() if old not in answered}
        self.actions[action] = run


def _without(run: Run, later: tuple[Check, ...]) -> Run:
    left = tuple(check for check in run.newest_of if not any(one.covers(check) for one in later))
    return replace(run, newest_of=left)


class Place(Struct):
    """Where the agent works, by what the host recorded and what git printed."""

    folder: str = ""
    branches: dict[str, str] = field(default_factory=dict)  # By folder. Empty after an unseen change.
    worktrees: list[str] = field(default_factory=list)  # Those that the agent added and has not removed.
    reported: tuple[str, str] = ("", "")  # The host's last word on the branch, and where it first said so.

    def branch_in(self, folder: str) -> str:
        roots = [
            root for root in (*self.branches, *self.worktrees) if root == folder or is_within(folder, root)
        ]
        return self.branches.get(max(roots, key=len), "") if roots else ""

    def add(self, entry: Entry) -> None:
        if entry.folder:
            self.folder = resolved(entry.folder)
        if entry.branch and entry.branch != self.reported[0]:
            self.reported = entry.branch, self.folder
        # A host may go on naming the branch of the repository that the agent has left.
        if entry.branch and self._is_same_tree(self.folder, self.reported[1]):
            self._switch(self.folder, entry.branch)

    def _switch(self, folder: str, branch: str) -> None:
        for known in (*self.branches, folder):
            if self._is_same_tree(known, folder):
                self.branches[known] = branch

    def _is_same_tree(self, one: str, other: str) -> bool:
        is_nested = is_within(one, other) or is_within(other, one)
        return is_nested and all(is_within(one, tree) == is_within(other, tree) for tree in self.worktrees)

    def add_command(self, call: Entry, result: Entry) -> None:
        if result.failed and result.exit_code is None:
            return
        done = steps(call.subject, call.workdir or call.folder)
        gits = [step for step in done if step.program in ("git", "gh")]
        for step in gits:
            if step.words[1:3] in (("worktree", "add"), ("worktree", "remove")) and not result.failed:
                pairs = zip(step.words[2:], step.words[3:], strict=False)
                names = [word for before, word in pairs if word[:1] != "-" and before not in ("-b", "-B")]
                for path in step.files(names[:1]):
                    self.worktrees = [other for other in self.worktrees if other != path]
                    self.worktrees += [path] if step.words[2] == "add" else []
                    self.branches.pop(path, None)
            elif {"checkout", "switch"} & {*step.words[1:3]} and "--" not in step.words:
                self._switch(step.folder, "")
        in_one_folder = len({step.folder for step in gits}) == 1
        if in_one_folder and (named := _ON_BRANCH.findall(output_of(result)[:_BRANCH_CHARS])):
            self.branches[gits[0].folder] = named[-1]
