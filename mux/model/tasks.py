"""A task, as its author writes it and as the board keeps it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, NewType

from mux.model.dev_servers import DevServer
from mux.model.evidence import Checking, Evidence
from mux.model.flags import Flag, FlagKind
from mux.model.runs import RecoveryAttempt, Usage
from mux.model.work import LeftOut, MergeBlocker

MAX_PROMPT_BYTES = 2**20


class State(StrEnum):
    """A card's column."""

    BACKLOG = "backlog"
    TODO = "todo"
    DOING = "doing"
    REVIEW = "review"
    DONE = "done"
    DISCARDED = "discarded"


UNSTARTED = (State.BACKLOG, State.TODO)
STARTED = (State.DOING, State.REVIEW)
OPEN = (*UNSTARTED, *STARTED)
CLOSED = (State.DONE, State.DISCARDED)


class FeedbackKind(StrEnum):
    """Why work is sent back to its agent. A `conflict` is one that no landing has found."""

    LANDING = "landing"
    CONFLICT = "conflict"
    REVIEW = "review"
    PULL = "pull"


@dataclass(kw_only=True)
class Spec:
    """What is asked for: the part of a card that its author writes."""

    title: str = ""
    prompt: str = ""
    accept: list[str] = field(default_factory=list)
    priority: int = 0
    role: str | None = None
    labels: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    agent: str | None = None
    model: str | None = None
    yolo: bool = False
    read_only: bool = False
    sandbox: bool | None = None
    """None, on a card that is yet to be added, leaves it to the settings or the parent."""
    agent_args: list[str] = field(default_factory=list)
    base: str | None = None
    issue: str | None = None
    named_branch: str | None = None
    parent: int | None = None
    team: str | None = None
    member: str | None = None
    folder: str | None = None
    """Where in the checkout the user asked for it, unless that was the top."""

    @property
    def mode(self) -> str:
        """Its agent's permission mode. A sandboxed agent asks nothing, as with `--yolo`."""
        return "read-only" if self.read_only else "yolo" if self.yolo or self.sandbox else "ask"

    @property
    def closes_automatically(self) -> bool:
        """Whether mux closes it when its agent finishes, since it has no landing of its own."""
        return bool(self.parent or (self.read_only and self.role and self.prompt))

    @property
    def target(self) -> str:
        """A short name for where its work goes: the parent task or the base."""
        return f"task {self.parent}" if self.parent else self.base or ""


@dataclass(kw_only=True)
class Task(Spec):
    """A task. `fork` is the commit that its worktree began at, or was last synced with by mux.

    Its work is the change from `measured_from` to `snapshot`, whose tree is `tree`. `seen` is the
    snapshot whose diff the user last read. mux never deletes an `adopted` branch.
    """

    id: int
    state: State
    created_at: float
    state_at: float
    claimed_by: str | None = None
    lease_until: float | None = None
    lapsed_claims: int = 0
    branch: str | None = None
    adopted: bool = False
    worktree: str | None = None
    git_dir: str | None = None
    fork: str | None = None
    snapshot: str | None = None
    measured_from: str | None = None
    tree: str | None = None
    seen: str | None = None
    shareable: str | None = None
    """`snapshot` without its secrets: the only version that a ref names or a push carries."""
    blockers: list[MergeBlocker] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    included: list[str] = field(default_factory=list)
    """The paths that the user has taken into the work; `excluded` are those they have left out."""
    excluded: list[str] = field(default_factory=list)
    title_given: bool = False
    commits_message: str = ""
    """The combined message of its unmerged commits, as of the last snapshot."""
    agent_message: str = ""
    """The commit message that its agent has proposed for its unmerged work."""
    files: int = 0
    added: int = 0
    removed: int = 0
    behind: int = 0
    run_id: int | None = None
    flags: list[Flag] = field(default_factory=list)
    """Why it needs the user, oldest first. The card shows the newest."""
    compactions: int = 0
    merge_commit: str | None = None
    remedies: list[RecoveryAttempt] = field(default_factory=list)
    """The recovery steps tried since the task was last healthy."""
    rounds: dict[FeedbackKind, int] = field(default_factory=dict)
    """How often each kind of feedback has gone to its agent, since that count last restarted."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    plan: int | None = None
    race: int | None = None
    """Shared by the tasks that attempt one prompt: the id of the first."""
    picked: bool = False
    delegated: bool = False
    """Its parent's agent asked for it, so it starts without `mux run`."""
    lent_until: float | None = None
    """Until this time, its agent is waiting for other tasks and occupies no slot."""
    result: str | None = None
    """Set when it is declared finished: first a summary, finally its agent's last message."""
    report: int | None = None
    """The id of the message that tells its parent, or else the user, how it ended."""
    machine: str | None = None
    """On a shared board, the machine that has its worktree, or had it last."""
    pushed: str | None = None
    """`measured_from` and `shareable`, as that machine last pushed them."""
    in_place: bool = False
    """Its worktree is a folder that mux did not make, and so never moves or removes."""
    conversation: str | None = None
    """The conversation that it was adopted with, which its first run resumes."""
    pull_url: str | None = None
    """The pull request that it was adopted from."""
    stranger: str | None = None
    """The author of that pull request, for as long as the user has not let its code run."""
    evidence: Evidence | None = None
    checking: Checking | None = None
    checked: str | None = None
    """The tree that needs no background check any more."""
    tried_conflict: str | None = None
    """The predicted conflict with its base that the last background check began with."""
    dev: DevServer | None = None

    @property
    def running_dev(self) -> DevServer | None:
        """Its dev server, while that runs."""
        return self.dev if self.dev and not self.dev.ended else None

    @property
    def attention(self) -> str | None:
        return self.flags[-1].text if self.flags else None

    def flag_of(self, kind: FlagKind) -> Flag | None:
        return next((flag for flag in self.flags if flag.kind is kind), None)

    @property
    def pushed_range(self) -> list[str]:
        """The two commits in `pushed`, or an empty list."""
        return (self.pushed or "").split()

    @property
    def is_racing(self) -> bool:
        """Whether it is one of several attempts, and not the one that the user has picked."""
        return self.race is not None and not self.picked

    @property
    def usage(self) -> Usage:
        return Usage(self.input_tokens, self.output_tokens, self.cost)


class Comment(NamedTuple):
    """The user's remark on a line of the work, until it is sent. Line 0 is the whole file.

    A `removed` line is numbered as in the old file. `quote` is the line's text. Until the user
    rewords it, one that mux wrote `is_drop_note`, or forwards that `finding` of a `review`. The
    number counts in the commit `written_on`. It is `outdated` in a diff that lacks that line.
    """

    id: int
    task_id: int
    path: str
    line: int
    removed: bool
    quote: str
    text: str
    is_drop_note: bool = False
    review: int | None = None
    finding: int | None = None
    written_on: str | None = None
    outdated: bool = False


LockedTask = NewType("LockedTask", Task)
"""A task whose lock this thread holds. Only `ops.task_locks` makes one."""
