"""One observation of one run: a working copy of its state, and the effects to apply.

The watchdog's rules update a `Watch` as pure functions of what was seen and a clock. `observer`
gathers the inputs, and `recorder` saves the result in one transaction.
"""

from dataclasses import astuple, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any

from mux.agents.logs import LogPosition
from mux.agents.screen import ScreenState
from mux.config.profile import Profile
from mux.config.schema import Watchdog
from mux.model import (
    Cause,
    Delivery,
    FlagKind,
    Message,
    Outcome,
    Purpose,
    RecoveryAction,
    RecoveryAttempt,
    Run,
    Source,
    Status,
    UsageReport,
)
from mux.model.quotas import QuotaReading
from mux.tasks.turns import WAS_INTERRUPTED

_TIMEOUT_FIELDS = ("heard_at", "phase_at", "busy_at")
_ORDER_FIELDS = ("quiet_until", "void_until", "logged_at", "children_since", "limit_ends")
_TURN_END_FIELDS = ("stopped_at", "ended_at", "dequeued_at", "hook_gone_at")
_LOG_RESOLUTION = 0.001


class Phase(StrEnum):
    """How far a compaction has come."""

    NONE = "none"
    HALTED = "halted"
    ASKED = "asked"
    RUNNING = "running"
    HUNG = "hung"


@dataclass
class Memory:
    """The state kept from one observation to the next, in the run's `watch` column."""

    offset: int = 0
    heard_at: float = 0
    prompted: bool = False
    stirred: bool = False
    """The agent has been seen at work in this turn."""
    said: str = ""
    log_place: list[Any] = field(default_factory=list)
    quota: list[list[Any]] = field(default_factory=list)
    """Its last readings. An idle CLI repeats them, however old they are."""
    log_read: bool = False
    """The agent's log has reported context usage."""
    estimate: int | None = None
    has_prompt: bool = False
    """The agent has shown an input box before, so it is not idle unless one is visible."""
    unasked: tuple[str, str, float] | None = None
    """The status, reason and time to go back to once tmux answers again."""
    phase: str = Phase.NONE
    phase_at: float = 0
    status_before: str = Status.IDLE
    reason_before: str = ""
    used_before: int | None = None
    resume: bool = False
    """mux ended a turn in order to compact, and must prompt the agent to continue afterwards."""
    attempts: int = 0
    """Compactions since the use was last seen below the threshold."""
    quiet_until: float = 0
    void_until: float = 0
    unconfirmed: bool = False
    over: bool = False
    boundaries_over: int = 0
    restate: bool = False
    inferred: bool = False
    """A drop in usage was treated as the end of a compaction, whose signal may still arrive."""
    gave_up: str = ""
    commanded: bool = False
    """The last message was a command of the CLI's, which may have told it to exit."""
    answered: bool = False
    """The log shows the model's final answer of this turn."""
    stopping: bool = False
    """The stop hook has fired, at `stopped_at`, and the turn may yet go on."""
    stopped_at: float = 0
    pauses: bool = False
    """The stop hook has listed background work."""
    ended_at: float = 0
    """When the CLI last signalled that it is idle."""
    queued: int = 0
    """How many inputs wait in the CLI's own queue."""
    dequeued_at: float = 0
    hook_left_running: bool = False
    hook_gone_at: float = 0
    background: list[str] = field(default_factory=list)
    """The running subagents and plugins, for CLIs whose stop hook neither awaits nor lists them."""
    cwd: str = ""
    """The agent's folder, as its stop hook gave it."""
    completed: bool = False
    interrupt_asked_at: float = 0
    interrupted: bool = False
    """mux has pressed the keys that end this turn."""
    lacks_brief: bool = False
    """An interrupt took the first prompt out of the conversation."""
    forgotten: str = ""
    """A later prompt that an interrupt took out of it."""
    guessed: bool = False
    """The last turn's end was inferred from the screen, as the agent has no hooks."""
    logged_at: float = 0
    children_since: float = 0
    """Child processes older than this belong to the CLI itself or to an earlier turn."""
    busy_at: float = 0
    retries: int = 0
    out_of_retries: bool = False
    is_sent_back: bool = False
    awaits_reset: bool = False
    """The card says when the CLI will retry by itself."""
    limit_ends: float = 0
    clock: list[float] = field(default_factory=list)
    """The clock reading that these timestamps were taken under, to detect a clock jump."""

    @classmethod
    def of(cls, run: Run) -> "Memory":
        known = {field.name for field in fields(cls)}
        return cls(**{key: value for key, value in run.watch.items() if key in known})

    def shift(self, jump: float) -> None:
        """Adjust the timestamps after the machine slept or its clock was changed."""
        for name in _TIMEOUT_FIELDS + (_ORDER_FIELDS + _TURN_END_FIELDS) * (jump < 0):
            setattr(self, name, getattr(self, name) and getattr(self, name) + jump)
        if jump < 0 and self.log_place:
            place = LogPosition(*self.log_place)
            shifted = replace(place, since=place.since + jump, newest=place.newest + jump)
            self.log_place = list(astuple(shifted))

    @property
    def has_ended(self) -> bool:
        """Whether the CLI has become idle since its stop hook fired, with no input queued."""
        in_order = self.ended_at >= self.stopped_at - _LOG_RESOLUTION
        return self.stopping and in_order and self.ended_at > self.dequeued_at and not self.queued

    @property
    def compacting(self) -> bool:
        return self.phase in (Phase.RUNNING, Phase.HUNG)


@dataclass(frozen=True)
class View:
    """A parsed screen, and how it has changed over time.

    The output has been the same for `still_for` seconds (`quiet_for`, ignoring a spinner), or has
    just `changed`. `reading` means that a program is blocked reading the terminal. The screen was
    captured `age` seconds ago.
    """

    look: ScreenState
    still_for: float = 0
    changed: bool = False
    reading: bool = False
    quiet_for: float = 0
    age: float = 0
    attached: bool = False


class Effect:
    """A change to the board that a rule asks for, and `recorder` makes."""


@dataclass(frozen=True)
class TurnBegan(Effect):
    """A turn began. `prompt` is the user's text, `typed` in the pane or else sent through mux."""

    prompt: str = ""
    typed: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class BecameIdle(Effect):
    """The agent became idle. `outcome` is None outside a turn. A `why` flags the card."""

    outcome: Outcome | None
    evidence: Source
    message: str = ""
    why: str = ""


@dataclass(frozen=True)
class Proposed(Effect):
    """The agent has written a commit message for its work."""

    message: str


@dataclass(frozen=True)
class Received(Effect):
    message: Message


@dataclass(frozen=True)
class Noted(Effect):
    kind: str
    text: str


@dataclass(frozen=True)
class Flagged(Effect):
    why: str
    kind: FlagKind = FlagKind.AGENT


@dataclass(frozen=True)
class Compacted(Effect):
    pass


@dataclass(frozen=True)
class QuotaRead(Effect):
    readings: tuple[QuotaReading, ...]
    before: tuple[QuotaReading, ...]


@dataclass(frozen=True)
class Spending(Effect):
    spent: UsageReport


@dataclass(frozen=True)
class Queued(Effect):
    purpose: Purpose
    after: str = "Your turn was paused to compact the context."


@dataclass(frozen=True)
class Withdrawn(Effect):
    """mux's own queued messages are no longer wanted."""

    why: str


@dataclass
class Watch:
    run: Run
    memory: Memory
    agent: Profile
    settings: Watchdog
    threshold: float | None
    now: float
    in_turn: bool
    pending: list[Message] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    remedies: list[RecoveryAttempt] = field(default_factory=list)
    free_again: str | None = None
    """An agent that the task left for a rate limit which has ended since."""
    halt: bool = False
    """Whether the hook should end the turn at the next tool boundary."""

    @property
    def sending(self) -> Message | None:
        """The message that is being typed, or has no receipt yet."""
        return next((m for m in self.pending if m.state is Delivery.SENDING), None)

    def tried(self, remedy: RecoveryAction, agent: str | None = None) -> int:
        return self.remedies.count(RecoveryAttempt(remedy, agent or self.run.agent))

    def set(self, status: Status, reason: str = "", cause: Cause | None = None) -> None:
        if status is not self.run.status:
            self.run.status_at = self.now
        self.run.status, self.run.reason, self.run.cause = status, reason, cause

    def enter(self, phase: Phase) -> None:
        self.memory.phase, self.memory.phase_at = phase, self.now

    def begin_turn(self, prompt: str = "") -> None:
        if prompt or not self.in_turn:
            is_sent = bool(self.effects) and isinstance(self.effects[-1], Received)
            self.effects.append(TurnBegan(prompt, typed=not is_sent))
        if not self.in_turn:
            self.run.tool, self.memory.interrupted = "", False
        self.in_turn = True

    def rest(self, outcome: Outcome, evidence: Source, message: str = "", why: str = "") -> None:
        """Record that the agent is idle. Outside a turn, only a completion can move the card."""
        if self.memory.interrupted and self.in_turn and evidence is not Source.HOOKS:
            outcome, why = Outcome.INTERRUPTED, WAS_INTERRUPTED  # Only a hook can tell otherwise.
        if self.memory.guessed and outcome is Outcome.COMPLETED and evidence is not Source.SCREEN:
            self.begin_turn()  # The inferred end was only a pause; this is the real one.
        by_screen = evidence is Source.SCREEN and not self.agent.hooks
        by_screen &= not self.memory.interrupted
        self.memory.guessed = by_screen and (self.in_turn or self.memory.guessed)
        if self.in_turn or outcome is Outcome.COMPLETED:
            why = why or (self.memory.gave_up if self.in_turn else "")
            self.effects.append(
                BecameIdle(outcome if self.in_turn else None, evidence, message, why)
            )
        elif why:
            self.effects.append(Flagged(why))
        self.run.last_message = message or ("" if self.in_turn else self.run.last_message)
        self.run.outcome = outcome if self.in_turn else self.run.outcome
        self.memory.completed |= self.in_turn and outcome is Outcome.COMPLETED
        self.memory.answered = self.memory.stopping = self.in_turn = False
