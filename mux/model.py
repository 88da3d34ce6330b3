"""The records that all layers share. docs/architecture.md defines the words."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

MAX_PROMPT_BYTES = 2**20
TRY = "try"
"""The name of the order that keeps a task's work in the user's checkout."""
WARNING = "warning"
"""The kind of event that a command shows to the user when it ends."""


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
CLOSED = (State.DONE, State.DISCARDED)


class Status(StrEnum):
    """What a run is doing."""

    STARTING = "starting"
    WORKING = "working"
    WAITING = "waiting"
    IDLE = "idle"
    COMPACTING = "compacting"
    LIMITED = "limited"
    EXITED = "exited"
    UNKNOWN = "unknown"


class Outcome(StrEnum):
    """How a turn ended."""

    COMPLETED = "completed"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    PAUSED = "paused"


class Source(StrEnum):
    """Where the knowledge of a run comes from."""

    HOOKS = "hooks"
    LOG = "log"
    REPORT = "report"
    SCREEN = "screen"
    EXIT = "exit"


class Remedy(StrEnum):
    """What is to be done about a run in trouble. `revive` waits for `mux resume`."""

    RESTART = "restart"
    RETRY = "retry"
    FAILOVER = "failover"
    FRESH = "fresh"
    REVIVE = "revive"


STALLED = "stalled:"


@dataclass(frozen=True)
class Actor:
    """Who asks. `task` is set when the asker is the agent of that task."""

    name: str
    task: int | None = None


USER = Actor("user")
SUPERVISOR = Actor("supervisor")


@dataclass(frozen=True)
class Spent:
    """An agent's word on what it has spent under `key`: a reply's id, or a running total's name.

    `input` includes cached tokens. `cost` is in US dollars, or None where the CLI does not say.
    A cost that `restarts` can begin again at a lower figure in a new run.
    """

    key: str
    input: int = 0
    output: int = 0
    cost: float | None = None
    restarts: bool = False


@dataclass(frozen=True)
class Usage:
    """A sum of what was spent."""

    input: int = 0
    output: int = 0
    cost: float | None = None

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        cost = sum(costs) if costs else None
        return Usage(self.input + other.input, self.output + other.output, cost)

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens" + ("" if self.cost is None else f" (${self.cost:,.2f})")

    def as_json(self) -> dict[str, Any]:
        cost = None if self.cost is None else round(self.cost, 6)
        return {"input": self.input, "output": self.output, "cost": cost}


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
    agent_args: list[str] = field(default_factory=list)
    base: str | None = None
    issue: str | None = None
    named_branch: str | None = None


@dataclass(kw_only=True)
class Task(Spec):
    """A card. `fork` is the commit that its worktree began at, or last took in through mux.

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
    files: int = 0
    added: int = 0
    removed: int = 0
    behind: int = 0
    run_id: int | None = None
    attention: str | None = None
    compactions: int = 0
    merge_commit: str | None = None
    remedies: list[str] = field(default_factory=list)
    """Those tried since the task was last healthy, as in "restart claude"."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    @property
    def usage(self) -> Usage:
        return Usage(self.input_tokens, self.output_tokens, self.cost)


@dataclass(kw_only=True)
class Run:
    """One agent process on one task.

    `ended_at` is set once the process is known to be gone, and `stopped` if mux ended it.
    `watch` is the watchdog's own memory of the run. `worked`, `waited` and `idled` are seconds,
    up to `counted_at`. The supervisor applies the `remedy` at `remedy_at`, and `healing` words the
    step that is planned or was last taken. An `unfinished` run ended in mid-turn against the user's
    will. `drift` lists the signals that its CLI fails to give.
    """

    id: int
    task_id: int
    agent: str
    host: str
    token: str
    started_at: float
    status: Status
    status_at: float
    reason: str = ""
    source: Source = Source.SCREEN
    conversation: str | None = None
    transcript: str | None = None
    socket: str | None = None
    pane: str | None = None
    pid: int | None = None
    pid_started: float | None = None
    used: int | None = None
    context_window: int | None = None
    window_cap: int | None = None
    own_limit: int | None = None
    compact_wanted: bool = False
    turn_id: int | None = None
    last_message: str = ""
    ended_at: float | None = None
    exit_code: int | None = None
    stopped: bool = False
    worked: float = 0
    waited: float = 0
    idled: float = 0
    counted_at: float | None = None
    compactions: int = 0
    remedy: Remedy | None = None
    remedy_at: float | None = None
    healing: str = ""
    unfinished: bool = False
    limited_until: float | None = None
    drift: list[str] = field(default_factory=list)
    watch: dict[str, Any] = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return self.ended_at is None

    @property
    def stalled(self) -> bool:
        return self.status is Status.WORKING and self.reason.startswith(STALLED)

    @property
    def percent(self) -> float | None:
        """How full the context is, or None while the use or the window is unknown."""
        if self.used is None or not self.context_window:
            return None
        return 100 * self.used / self.context_window


@dataclass(kw_only=True)
class Turn:
    """From a prompt to the agent's rest. `prompt` is set for the user's later messages."""

    id: int
    task_id: int
    run_id: int
    started_at: float
    prompt: str = ""
    ended_at: float | None = None
    outcome: Outcome | None = None
    evidence: Source | None = None
    last_message: str = ""
    snapshot: str | None = None
    fork: str | None = None


class Purpose(StrEnum):
    """Why a message is sent."""

    BRIEF = "brief"
    TEXT = "text"
    COMPACT = "compact"
    CONTINUE = "continue"


class Delivery(StrEnum):
    """How far a message has come. Nothing ever goes back to `queued`."""

    QUEUED = "queued"
    SENDING = "sending"
    DELIVERED = "delivered"
    IN_DOUBT = "in doubt"
    DROPPED = "dropped"


@dataclass(kw_only=True)
class Message:
    """An entry of the outbox. `note` says why it is held, in doubt or dropped.

    `shown` holds fingerprints of the screen and of the input box just before Enter.
    """

    id: int
    task_id: int
    sender: str
    purpose: Purpose
    text: str
    state: Delivery
    created_at: float
    note: str = ""
    enters: int = 0
    entered_at: float | None = None
    shown: list[str] = field(default_factory=list)


class Action(StrEnum):
    """The kinds of operation."""

    START = "start"
    MERGE = "merge"
    DISCARD = "discard"
    UNDO = "undo"
    SYNC = "sync"
    DROP = "drop"
    REWIND = "rewind"


class Progress(StrEnum):
    """Where an operation stands."""

    OPEN = "open"
    DONE = "done"
    ROLLED_BACK = "rolled back"
    UNDONE = "undone"
    EXPIRED = "expired"


@dataclass(kw_only=True)
class Operation:
    """A journalled change. `facts` holds its intent, and the refs before and after."""

    id: int
    task_id: int
    action: Action
    actor: str
    state: Progress
    created_at: float
    facts: dict[str, Any] = field(default_factory=dict)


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


@dataclass(kw_only=True)
class Landing:
    """A row of the landing queue: put the change from `fork` to `snapshot` on `target`.

    A revert is the same with the two commits swapped; `undoes` names the merge. The row pins
    the commands to run, and the paths that are `protected` from it. Unless it `lands`, it only
    goes through the gates. `exit_code` is None until the row has been dealt with. One
    that `publishes` goes to a pull request against `target`, a remote-tracking branch.

    `returned_at` is set while the agent works on the row's `fault`; `rounds` counts how often
    that has happened before.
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
    check_command: str | None = None
    setup_command: str | None = None
    time_limit: float = 0
    undoes: int | None = None
    exit_code: int | None = None
    result: str = ""
    hint: str = ""
    output: str = ""
    landed_as: str | None = None


class Checked(StrEnum):
    """How a check came out. On a red base, it says nothing about the task."""

    PASSED = "passed"
    FLAKY = "flaky"
    FAILED = "failed"
    RED_BASE = "red base"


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


@dataclass(frozen=True, kw_only=True)
class Comment:
    """The user's remark on a line of the work, until it is sent. Line 0 is the whole file.

    The number of a `removed` line is that in the old file. `quote` is the line's text.
    """

    id: int
    task_id: int
    path: str
    line: int
    removed: bool
    quote: str
    text: str


@dataclass(kw_only=True)
class Event:
    """A line of the log. Its id is the cursor that followers hold."""

    id: int
    task_id: int | None
    at: float
    actor: str
    kind: str
    text: str


@dataclass
class Card:
    """A task with all that a screen shows beside it.

    `overlaps` lists the unmerged tasks whose `paths` keep the dispatcher from starting it.
    `carrying` lists those of `after` that have a pull request to stack it on.
    """

    task: Task
    run: Run | None
    after: dict[int, State]
    queued: int
    verdict: Verdict | None = None
    clashes: list[Clash] = field(default_factory=list)
    overlaps: list[int] = field(default_factory=list)
    pull: Pull | None = None
    carrying: list[int] = field(default_factory=list)
    tried: bool = False

    @property
    def is_published(self) -> bool:
        """Whether the work is finished, and all in an open pull request."""
        pull, task = self.pull, self.task
        is_open = pull and pull.state is PullState.OPEN and pull.tree == task.tree
        return bool(is_open and task.state is State.REVIEW and not self.queued)

    @property
    def waits_for_others(self) -> bool:
        """Whether the next move is that of CI or of a reviewer, so that the inbox leaves it out."""
        return self.is_published and not self.attention

    @property
    def rivals(self) -> list[str]:
        """For each clash, the other task's id or the name of the base."""
        others = ([i for i in clash.tasks if i != self.task.id] for clash in self.clashes)
        return [str(other[0]) if other else self.task.base or "" for other in others]

    @property
    def conflicts(self) -> list[str]:
        return [
            f"with {f'task {rival}' if clash.other_id else rival} in {', '.join(clash.files)}"
            for rival, clash in zip(self.rivals, self.clashes, strict=True)
        ]

    @property
    def outlook(self) -> str | None:
        """In a few words, what is known of how a merge would go."""
        parts = [f"conflicts with {', '.join(self.rivals)}"] if self.clashes else []
        if self.verdict and self.task.state in STARTED:
            red = self.verdict.result is Checked.RED_BASE
            parts.append("the base is red" if red else f"check {self.verdict.result}")
        if self.task.behind and self.task.state in STARTED:
            parts.append(f"{self.task.behind:,} behind")
        if self.pull and self.task.state in STARTED:
            parts.append(f"#{self.pull.number} {self.pull.standing}")
        return "; ".join(parts) or None

    @property
    def held(self) -> str | None:
        """Why the dispatcher passes the card over."""
        if not self.overlaps:
            return None
        return (
            f"its paths overlap those of task {', '.join(map(str, self.overlaps))}, not merged yet"
        )

    @property
    def status(self) -> Status | None:
        return self.run.status if self.run and self.task.state in STARTED else None

    @property
    def waits_for(self) -> list[int]:
        """The tasks that must be done before this one can be claimed."""
        if self.task.state not in UNSTARTED:
            return []
        unmerged = [other for other, state in self.after.items() if state is not State.DONE]
        return [] if len(unmerged) == 1 and unmerged == self.carrying else unmerged

    @property
    def blocked(self) -> str | None:
        """Why the card cannot be claimed yet."""
        for other in self.waits_for:
            if self.after[other] is State.DISCARDED:
                return f"comes after task {other}, which was discarded"
        if self.waits_for:
            return f"comes after task {', '.join(map(str, self.waits_for))}, not done yet"
        return None

    @property
    def attention(self) -> str | None:
        """Why the card needs the user, other than for a review."""
        if self.run and self.status is Status.LIMITED:
            parts = (self.run.reason or "limited", self.run.healing, self.task.attention)
            return "; ".join(filter(None, parts))
        if self.run and self.status and (self.status is Status.WAITING or self.run.stalled):
            return self.run.reason or str(self.status)
        if any(self.after[other] is State.DISCARDED for other in self.waits_for):
            return self.blocked
        if self.pull and self.pull.news and self.is_published and not self.task.attention:
            return f"pull request: {', '.join(self.pull.news)}"
        return self.task.attention

    def as_json(self) -> dict[str, Any]:
        """The published shape of a task. Fields may be added, never changed."""
        task, run = self.task, self.run if self.status else None
        percent = run.percent if run else None
        return {
            "id": task.id,
            "title": task.title,
            "prompt": task.prompt,
            "state": task.state,
            "status": self.status,
            "reason": (run and run.reason) or None,
            "attention": self.attention,
            "healing": (run and run.healing) or None,
            "drift": run.drift if run else [],
            "blocked": self.blocked,
            "agent": task.agent,
            "model": task.model,
            "yolo": task.yolo,
            "read_only": task.read_only,
            "priority": task.priority,
            "accept": task.accept,
            "role": task.role,
            "labels": task.labels,
            "paths": task.paths,
            "base": task.base,
            "branch": task.branch,
            "worktree": task.worktree,
            "after": list(self.after),
            "claimed_by": task.claimed_by,
            "lease_until": task.lease_until,
            "tmux": {"socket": run.socket, "pane": run.pane} if run and run.pane else None,
            "context": {
                "used": run.used,
                "window": run.context_window,
                "percent": None if percent is None else round(percent, 1),
            }
            if run and (run.used is not None or run.context_window)
            else None,
            "compactions": task.compactions,
            "usage": task.usage.as_json() if task.usage != Usage() else None,
            "changes": {"files": task.files, "added": task.added, "removed": task.removed}
            if task.snapshot
            else None,
            "check": self.verdict and {"verdict": self.verdict.result, "log": self.verdict.log},
            "conflicts": [clash.as_json() for clash in self.clashes],
            "held": self.held,
            "behind": task.behind if task.worktree else None,
            "pull": self.pull and self.pull.as_json() | {"waiting": self.waits_for_others},
            "issue": task.issue,
            "tried": self.tried,
            "queued": self.queued,
            "last_message": (run and run.last_message) or None,
            "exit_code": run and run.exit_code,
            "merge_commit": task.merge_commit,
            "created_at": task.created_at,
        }
