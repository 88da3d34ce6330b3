"""A run of an agent with its status and turns, a headless call, and what either spends."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple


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
    """Where mux learns a run's status from."""

    HOOKS = "hooks"
    LOG = "log"
    REPORT = "report"
    SCREEN = "screen"
    EXIT = "exit"


class RecoveryAction(StrEnum):
    """How to recover a failed or stuck run. `revive` waits for `mux resume`.

    `reopen` is a retry that starts the CLI again, because a dialog has taken its input box.
    """

    RESTART = "restart"
    RETRY = "retry"
    REOPEN = "reopen"
    FAILOVER = "failover"
    FRESH = "fresh"
    REVIVE = "revive"


@dataclass(frozen=True)
class RecoveryAttempt:
    """A recovery action that was tried while `agent` had the task."""

    action: RecoveryAction
    agent: str


class Drift(StrEnum):
    """A signal that a CLI no longer gives as its profile says."""

    NO_HOOKS = "no hooks"
    NO_LOG = "no log"
    NO_START = "no start"
    NO_END = "no end"
    NO_COMPACTED = "no compacted"


DRIFT_TEXTS = {
    Drift.NO_HOOKS: "no hook has fired, so the status comes from the screen",
    Drift.NO_LOG: "its log cannot be read, so the use of the context may be unknown",
    Drift.NO_START: "no hook tells when a turn begins, so the screen does",
    Drift.NO_END: "no hook tells when a turn ends, so the log and the screen do",
    Drift.NO_COMPACTED: "no hook tells when a compaction ends, so the log does",
}


class Cause(StrEnum):
    """Why a run has its status, where mux acts on that. The run's `reason` is only shown."""

    BACKGROUND = "background"
    """It is idle, but work in the background will continue its turn."""
    STALLED = "stalled"
    LIMIT_ON_SCREEN = "limit on screen"
    LIMIT_DIALOG = "limit dialog"
    """It is limited, and the CLI asks what to do about that."""
    SHUT_DOWN = "shut down"
    APPROVAL = "approval"
    """It waits in a dialog for leave to use a tool, or to carry out its plan."""
    QUESTION = "question"
    """It waits in a dialog that asks the user something."""


class UsageReport(NamedTuple):
    """Usage that an agent reported under `key`: a reply's id, or a running total's name.

    `input` includes cached tokens. `cost` is in US dollars, or None where the CLI does not say.
    A cost that `restarts` can begin again at a lower figure in a new run.
    """

    key: str
    input: int = 0
    output: int = 0
    cost: float | None = None
    restarts: bool = False
    at: float | None = None
    """When it was spent, if a log says so."""


@dataclass(frozen=True)
class Usage:
    """A sum of what was spent."""

    input: int = 0
    output: int = 0
    cost: float | None = None

    @property
    def tokens(self) -> int:
        return self.input + self.output

    @property
    def is_unknown(self) -> bool:
        return not self.tokens and self.cost is None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        cost = sum(costs) if costs else None
        return Usage(self.input + other.input, self.output + other.output, cost)

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens" + ("" if self.cost is None else f" (${self.cost:,.2f})")


@dataclass(kw_only=True)
class Run:
    """One agent process on one task.

    `ended_at` is set once the process is known to be gone, and `stopped` if mux ended it. `watch`
    is the watchdog's saved state. `worked`, `waited` and `idled` are seconds, up to `counted_at`.
    The supervisor applies the recovery action `remedy` at `remedy_at`; `healing` describes the
    planned or last step. An `unfinished` run ended mid-turn without the user asking. `drift` lists
    the signals that its CLI fails to send. A `lost` run, and its conversation, stayed on a machine
    that no longer owns the task. `tool` describes the turn's latest tool call, which may have
    `tool_ended`. `outcome` is that of its last turn. The user wants `interrupt_turn` ended.
    `mode` is its task's permission mode at the launch.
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
    cause: Cause | None = None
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
    interrupt_turn: int | None = None
    outcome: Outcome | None = None
    tool: str = ""
    tool_ended: bool = False
    last_message: str = ""
    ended_at: float | None = None
    exit_code: int | None = None
    stopped: bool = False
    lost: bool = False
    mode: str = "ask"
    worked: float = 0
    waited: float = 0
    idled: float = 0
    counted_at: float | None = None
    compactions: int = 0
    remedy: RecoveryAction | None = None
    remedy_at: float | None = None
    healing: str = ""
    unfinished: bool = False
    limited_until: float | None = None
    drift: list[Drift] = field(default_factory=list)
    watch: dict[str, Any] = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return self.ended_at is None

    @property
    def drift_texts(self) -> list[str]:
        return [DRIFT_TEXTS[each] for each in self.drift]

    @property
    def shows_dialog(self) -> bool:
        return self.status is Status.WAITING or self.cause is Cause.LIMIT_DIALOG

    @property
    def activity(self) -> str | None:
        """The tool call at work in this turn or, while the model thinks, the one before."""
        if not (self.live and self.turn_id and self.tool):
            return None
        return f"after {self.tool}" if self.tool_ended else self.tool

    @property
    def stalled(self) -> bool:
        return self.status is Status.WORKING and self.cause is Cause.STALLED

    @property
    def percent(self) -> float | None:
        """How full the context is, or None while the use or the window is unknown."""
        if self.used is None or not self.context_window:
            return None
        return 100 * self.used / self.context_window


class Turn(NamedTuple):
    """From a prompt until the agent is idle. `prompt` is set for the user's later messages.

    `commit_message` is the last one that the agent proposed in it.
    """

    id: int
    task_id: int
    run_id: int
    started_at: float
    prompt: str = ""
    ended_at: float | None = None
    outcome: Outcome | None = None
    evidence: Source | None = None
    last_message: str = ""
    commit_message: str = ""
    snapshot: str | None = None
    fork: str | None = None


class Call(NamedTuple):
    """A finished question to an agent without a pane. While it has a `key`, `answer` is cached."""

    id: int
    task_id: int | None
    agent: str
    model: str | None
    purpose: str
    at: float
    seconds: float
    input: int = 0
    output: int = 0
    cost: float | None = None
    limited_until: float | None = None
    key: str | None = None
    answer: str = ""

    @property
    def usage(self) -> Usage:
        return Usage(self.input, self.output, self.cost)
