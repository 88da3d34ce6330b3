"""Merge queue entries, check results, predicted conflicts and pull requests."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from mux.errors import MuxError, for_exit_code


class Strategy(StrEnum):
    """What a task's work looks like in the target's history."""

    SQUASH = "squash"
    REBASE = "rebase"
    NO_FF = "no-ff"


class Route(StrEnum):
    """Where the work goes."""

    BRANCH = "branch"
    PULL_REQUEST = "pull request"
    PARENT = "parent"


class Fault(StrEnum):
    """The failures of a landing that the task's agent can fix."""

    CONFLICT = "conflict"
    HOOK = "hook"
    CHECK = "check"
    BLOCKER = "merge blocker"
    MESSAGE = "commit message"


class LandingState(StrEnum):
    """How far a row has come. `landed` includes published; `sent back` is with the agent."""

    QUEUED = "queued"
    LANDED = "landed"
    CHECKED = "checked"
    FAILED = "failed"
    SENT_BACK = "sent back"
    CANCELLED = "cancelled"


@dataclass(kw_only=True)
class Landing:
    """A row of the landing queue: put the change from `fork` to `snapshot` on `target`.

    A revert swaps the two commits, and `undoes` names the merge. The row fixes the commands to run,
    and the `protected` paths that the work may not change. If `lands` is false, it is only checked.
    If `publishes` is true, it goes to a pull request against `target`, a remote-tracking branch.
    `exit_code` is what the command that waits for the row exits with.

    `returned_at` is when the row's `fault` was sent to the agent; `rounds` counts how often
    that has happened before. `message` is the user's own commit message, or empty. `summary` is
    the summariser's: None until it has been asked, and empty if it failed.
    """

    id: int
    task_id: int
    actor: str
    target: str
    fork: str
    snapshot: str
    message: str
    created_at: float
    state: LandingState = LandingState.QUEUED
    strategy: Strategy = Strategy.SQUASH
    lands: bool = True
    publishes: bool = False
    protected: list[str] = field(default_factory=list)
    rounds: int = 0
    fault: Fault | None = None
    returned_at: float | None = None
    keep: bool = False
    anyway: bool = False
    check_command: str | None = None
    setup_command: str | None = None
    time_limit: float = 0
    timeouts: int = 0
    """How often a check that included this row has run out of time."""
    undoes: int | None = None
    exit_code: int | None = None
    result: str = ""
    hint: str = ""
    output: str = ""
    landed_as: str | None = None
    summary: str | None = None
    background: bool = False
    """It is the failure of a background check, and was never in the queue."""

    @property
    def is_queued(self) -> bool:
        return self.state is LandingState.QUEUED

    @property
    def is_sent_back(self) -> bool:
        return self.state is LandingState.SENT_BACK

    @property
    def has_failed(self) -> bool:
        """Whether it has left the queue without landing or passing."""
        return self.state in (LandingState.FAILED, LandingState.SENT_BACK, LandingState.CANCELLED)

    @property
    def failure(self) -> MuxError | None:
        if not self.has_failed:
            return None
        return for_exit_code(self.exit_code or 1)(self.result, self.hint, output=self.output)


class CheckStatus(StrEnum):
    """A check's result. `RED_BASE` means that it also fails without the task's work."""

    PASSED = "passed"
    FLAKY = "flaky"
    FAILED = "failed"
    RED_BASE = "red base"

    def describe(self, target: str) -> str:
        """The words that follow "check" where users read it. The value is for JSON."""
        return f"already fails on {target}" if self is CheckStatus.RED_BASE else self.value


class Verdict(NamedTuple):
    """The result of checking a task's work. It applies only while the task's `tree` is the same.

    `target_tip` is the commit that it was merged onto for the check, and `settings` a digest of
    those that it ran with.
    """

    id: int
    task_id: int
    tree: str
    result: CheckStatus
    log: str | None
    at: float
    target_tip: str | None = None
    settings: str | None = None


class PredictedConflict(NamedTuple):
    """The files in which a task conflicts with another or, with no `other_id`, with its base.

    `inputs` names the commits that were compared. With no files, they merge cleanly.
    """

    task_id: int
    other_id: int | None
    inputs: str
    files: list[str]

    @property
    def tasks(self) -> list[int]:
        return [self.task_id, *([self.other_id] if self.other_id else [])]


class PullState(StrEnum):
    """A pull request's state. `unopened` means that there is only a branch so far."""

    UNOPENED = "unopened"
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


class Ci(StrEnum):
    """The combined result of a pull request's checks. `unknown`: the token may not read them."""

    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


@dataclass(kw_only=True)
class Pull:
    """The pull request of the task with this `id`, from `branch` of `remote`.

    The last push was the change from `fork` to `snapshot`. `head` is the branch's tip as last
    pushed or fetched; `own` is that tip without others' commits that the worktree lacks. `pushing`
    holds those four during a push. `tree` is the work that it shows, or None when another push is
    due. `comments` counts the team's open comments not yet `sent` to the agent. `unstacked` means
    that the task has a new base which is not yet set on GitHub.
    """

    id: int
    remote: str
    branch: str
    forked: bool = False
    state: PullState = PullState.UNOPENED
    url: str | None = None
    draft: bool = True
    ci: Ci | None = None
    review: str | None = None
    comments: int = 0
    trouble: str = ""
    unstacked: bool = False
    head: str | None = None
    own: str | None = None
    fork: str | None = None
    snapshot: str | None = None
    tree: str | None = None
    pushing: dict[str, Any] = field(default_factory=dict)
    sent: list[str] = field(default_factory=list)

    @property
    def number(self) -> int | None:
        return int(self.url.rpartition("/")[2]) if self.url else None

    @property
    def news(self) -> list[str]:
        """What needs the user: CI that did not pass, and new comments."""
        comments = f"{self.comments} new comment{'s' * (self.comments > 1)}"
        return [f"CI {self.ci}"] * (self.ci in (Ci.FAILED, Ci.CANCELLED)) + [comments] * bool(
            self.comments
        )

    @property
    def standing(self) -> str:
        """A summary such as "draft, CI passed, approved"."""
        if self.state is not PullState.OPEN:
            return self.state
        ci = f"CI {self.ci}" if self.ci in (Ci.PASSED, Ci.PENDING, Ci.UNKNOWN) else None
        stale = "not up to date" if self.trouble else None
        parts = ("draft" if self.draft else "open", ci, *self.news, self.review, stale)
        return ", ".join(filter(None, parts))

    def __str__(self) -> str:
        return f"{self.url} ({self.standing})"
