"""Work on its way to a target: the queue, verdicts, clashes and pull requests."""

from enum import StrEnum
from typing import Any

from mux.model.records import dataclass, field


class Strategy(StrEnum):
    """What a task's work looks like in the target's history."""

    SQUASH = "squash"
    REBASE = "rebase"
    NO_FF = "no-ff"


class Fault(StrEnum):
    """The failures of a landing that the task's agent can put right."""

    CONFLICT = "conflict"
    HOOK = "hook"
    CHECK = "check"
    BLOCKER = "merge blocker"
    MESSAGE = "commit message"


@dataclass(kw_only=True)
class Landing:
    """A row of the landing queue: put the change from `fork` to `snapshot` on `target`.

    A revert is the same with the two commits swapped; `undoes` names the merge. The row pins
    the commands to run, and the paths that are `protected` from it. Unless it `lands`, it only
    goes through the gates. `exit_code` is None until the row has been dealt with. One
    that `publishes` goes to a pull request against `target`, a remote-tracking branch.

    `returned_at` is set while the agent works on the row's `fault`; `rounds` counts how often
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


class Checked(StrEnum):
    """How a check came out. `RED_BASE`, a failure on the target alone, is not the task's."""

    PASSED = "passed"
    FLAKY = "flaky"
    FAILED = "failed"
    RED_BASE = "red base"

    def describe(self, target: str) -> str:
        """The words that follow "check" where users read it. The value is for JSON."""
        return f"already fails on {target}" if self is Checked.RED_BASE else self.value


@dataclass(kw_only=True)
class Verdict:
    """The check's word on a task's work. It lapses when the task's `tree` changes."""

    id: int
    task_id: int
    tree: str
    result: Checked
    log: str | None
    at: float


@dataclass(kw_only=True)
class Clash:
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

    def as_json(self) -> dict[str, Any]:
        return {"tasks": self.tasks, "files": self.files}


class PullState(StrEnum):
    """Where a pull request stands. An `unopened` one has no more than a branch."""

    UNOPENED = "unopened"
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


class Ci(StrEnum):
    """The sum of a pull request's checks."""

    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


@dataclass(kw_only=True)
class Pull:
    """The pull request of the task with this `id`, from `branch` of `remote`.

    Its last round was the change from `fork` to `snapshot`. `head` is the branch as last pushed or
    fetched, and `own` the same without what others pushed and the worktree lacks. `pushing` holds
    these four while a push is under way. `tree` is the work that it shows, and None once it is due
    for another round. `comments` counts the team's open ones that are not among those `sent` to the
    agent. `unstacked` says that GitHub has yet to hear of the task's new base.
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
        """What the agent should hear of."""
        comments = f"{self.comments} new comment{'s' * (self.comments > 1)}"
        return ["CI failed"] * (self.ci is Ci.FAILED) + [comments] * bool(self.comments)

    @property
    def standing(self) -> str:
        """For example "draft, CI passed, approved"."""
        if self.state is not PullState.OPEN:
            return self.state
        ci = f"CI {self.ci}" if self.ci in (Ci.PASSED, Ci.PENDING) else None
        stale = "not up to date" if self.trouble else None
        parts = ("draft" if self.draft else "open", ci, *self.news, self.review, stale)
        return ", ".join(filter(None, parts))

    def __str__(self) -> str:
        return f"{self.url} ({self.standing})"

    def as_json(self) -> dict[str, Any]:
        shown = ("url", "number", "state", "draft", "ci", "review", "comments", "remote", "branch")
        return {name: getattr(self, name) for name in shown} | {"trouble": self.trouble or None}
