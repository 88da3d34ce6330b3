"""Every failure that mux reports: a cause, a next step, and an exit code that follows the kind."""

import time


class MuxError(Exception):
    """Something could not be done. `output` is what a program printed on the way."""

    exit_code = 1
    origin: object = None
    """The repository that it is about, once a front end that shows several has noted that."""

    def __init__(self, message: str, hint: str = "", *, output: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.output = output


class GitFailed(MuxError):
    """git ended with an error."""


class TmuxFailed(MuxError):
    """A tmux command failed. This never proves that a pane is gone."""


class RemoteFailed(MuxError):
    """A remote could not be reached, or refused a push."""


class RemoteUnreachable(RemoteFailed):
    """The remote could not be reached. It refused nothing, so a retry may work."""


class BoardUnreachable(MuxError):
    """The database did not answer. A write that was under way may have happened or not."""


class GitHubFailed(MuxError):
    """`gh` gave no answer that can be used. This never proves that a pull request is gone."""


class GitHubLimited(GitHubFailed):
    """GitHub refuses calls for now. `until` is when that ends, if it says so."""

    def __init__(self, until: float | None, *, output: str) -> None:
        when = time.strftime(" until %H:%M", time.localtime(until)) if until else ""
        hint = "Try again then." if until else "Try again in a few minutes."
        super().__init__(f"GitHub's rate limit is reached{when}", hint, output=output)
        self.until = until


class StartFailed(MuxError):
    """The worktree, the set-up command or the agent failed to start."""


class StartCancelled(StartFailed):
    """The user stopped the task before its agent was launched."""


class NoSandbox(MuxError):
    """A task is to run in the sandbox, which this machine cannot provide."""


class DialogGone(MuxError):
    """The dialog that a key was meant for is no longer there."""


class NotAllowed(MuxError):
    """An agent asked for something that only the user may do."""


class ShortOfMemory(MuxError):
    """Too little memory is available to start another agent."""


class OverBudget(MuxError):
    """The task, or the day, has spent what the configuration allows."""


class RateLimited(MuxError):
    """An agent's provider refuses its calls for now."""


class BadAnswer(MuxError):
    """A model's answer did not have the shape that was asked for, even at the second try."""


class BadInput(MuxError):
    """Bad usage, configuration or input."""

    exit_code = 2


class NoRepository(BadInput):
    """The folder is not in a git repository."""


class BadBoard(BadInput):
    """The board is damaged, or was written by a newer mux."""


class NewerBoard(BadBoard):
    """Nothing is wrong with the board: this mux is too old for it."""


class Untrusted(BadInput):
    """The team's configuration differs from what the user last approved."""


class UntrustedWork(Untrusted):
    """The task is a stranger's pull request, and the user has not let its code run."""

    def __init__(self, task_id: int, author: str) -> None:
        super().__init__(
            f"task {task_id} is a pull request by {author}, whose code you have not approved",
            f"It could run commands as you. Read `mux diff {task_id}`, then run"
            f" `mux trust {task_id}`.",
        )
        self.task_id = task_id


class Busy(MuxError):
    """There is nothing to claim, or the task is in use."""

    exit_code = 3


class OnOtherMachine(Busy):
    """The task's worktree is on another machine."""

    def __init__(self, task_id: int, machine: str) -> None:
        super().__init__(
            f"task {task_id} is on the machine {machine}",
            "Do this there. `mux workers` says how to reach it.",
        )


class Conflict(MuxError):
    """The work does not merge cleanly."""

    exit_code = 4


class CheckFailed(MuxError):
    """The merged tree did not pass."""

    exit_code = 5


class NotApproved(MuxError):
    """The work has not passed the review gate."""

    exit_code = 5


class TimedOut(MuxError):
    """A wait ran out of time."""

    exit_code = 6


class LeftForUser(MuxError):
    """`mux run` ended with tasks that only the user can move."""

    exit_code = 7


class Blocked(LeftForUser):
    """The work has merge blockers."""


def for_exit_code(code: int) -> type[MuxError]:
    """The kind of error to raise for a failure that another process recorded."""
    kinds: tuple[type[MuxError], ...] = (
        BadInput,
        Busy,
        Conflict,
        CheckFailed,
        TimedOut,
        LeftForUser,
    )
    return next((kind for kind in kinds if kind.exit_code == code), MuxError)
