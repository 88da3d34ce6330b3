"""One look at one run: a working copy of its state, and the effects that the look has.

`status`, `inference`, `compaction`, `healing` and `drift` change a `Watch` as pure functions of
what was seen and a clock. `observer` gathers the inputs, and `recorder` saves the result in one
transaction.
"""

from dataclasses import astuple, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any

from mux.agents.logs import Place
from mux.agents.screen import Look
from mux.config.profile import Profile
from mux.config.schema import Watchdog
from mux.model import Delivery, Message, Outcome, Purpose, Remedy, Run, Source, Spent, Status

_PATIENCE = ("heard_at", "phase_at", "busy_at")
_ORDER = ("quiet_until", "void_until", "logged_at", "children_since", "limit_ends")
_ORDER_OF_AN_END = ("stopped_at", "ended_at", "dequeued_at", "hook_gone_at")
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
    """What is kept from one look to the next, in the run's `watch` column."""

    offset: int = 0
    heard_at: float = 0
    prompted: bool = False
    stirred: bool = False
    """The agent has been seen at work in this turn."""
    said: str = ""
    log_place: list[Any] = field(default_factory=list)
    log_read: bool = False
    """Its log has given a reading of the context."""
    estimate: int | None = None
    has_prompt: bool = False
    """The agent has shown an input box, so it is not at rest without one."""
    unasked: tuple[str, str, float] | None = None
    """The status, reason and time to go back to once tmux answers again."""
    phase: str = Phase.NONE
    phase_at: float = 0
    status_before: str = Status.IDLE
    reason_before: str = ""
    used_before: int | None = None
    resume: bool = False
    """mux ended a turn to compact, and owes the agent one message to go on."""
    attempts: int = 0
    """Compactions since the use was last seen below the threshold."""
    quiet_until: float = 0
    void_until: float = 0
    unconfirmed: bool = False
    over: bool = False
    boundaries_over: int = 0
    restate: bool = False
    inferred: bool = False
    """A fall in use was taken for the end of a compaction, whose report may yet follow."""
    gave_up: str = ""
    commanded: bool = False
    """The last message was a command of the CLI's, which may have told it to exit."""
    answered: bool = False
    """The log shows the model's final answer of this turn."""
    stopping: bool = False
    """The stop hook has fired, at `stopped_at`, and the turn may yet go on."""
    stopped_at: float = 0
    pauses: bool = False
    """That hook has listed work in the background."""
    ended_at: float = 0
    """When the CLI last said that it is at rest."""
    queued: int = 0
    """How many inputs wait in the CLI's own queue."""
    dequeued_at: float = 0
    hook_left_running: bool = False
    hook_gone_at: float = 0
    background: list[str] = field(default_factory=list)
    """The subagents and plugins at work, where a stop hook neither awaits nor lists them."""
    cwd: str = ""
    """The agent's folder, as its stop hook gave it."""
    completed: bool = False
    guessed: bool = False
    """The last turn was taken for complete by the screen of an agent with no signals."""
    logged_at: float = 0
    children_since: float = 0
    """A process from before this is a part of the CLI, or was left by an earlier turn."""
    busy_at: float = 0
    retries: int = 0
    out_of_retries: bool = False
    limit_ends: float = 0
    clock: list[float] = field(default_factory=list)
    """The reading of the clocks by which the times here hold."""

    @classmethod
    def of(cls, run: Run) -> "Memory":
        known = {field.name for field in fields(cls)}
        return cls(**{key: value for key, value in run.watch.items() if key in known})

    def shift(self, jump: float) -> None:
        """Make up for a sleep, or for a clock that was set."""
        for name in _PATIENCE + (_ORDER + _ORDER_OF_AN_END) * (jump < 0):
            setattr(self, name, getattr(self, name) and getattr(self, name) + jump)
        if jump < 0 and self.log_place:
            place = Place(*self.log_place)
            shifted = replace(place, since=place.since + jump, newest=place.newest + jump)
            self.log_place = list(astuple(shifted))

    @property
    def has_ended(self) -> bool:
        """Whether the CLI has come to rest since its stop hook, with no input to go on with."""
        in_order = self.ended_at >= self.stopped_at - _LOG_RESOLUTION
        return self.stopping and in_order and self.ended_at > self.dequeued_at and not self.queued

    @property
    def compacting(self) -> bool:
        return self.phase in (Phase.RUNNING, Phase.HUNG)


@dataclass(frozen=True)
class View:
    """A screen over time.

    Its output has stood still for `still_for` seconds, or has just `changed`. With `reading`, a
    program is known to be blocked reading the terminal. `quiet_for` leaves out a spinner. It was
    captured `age` seconds ago.
    """

    look: Look
    still_for: float = 0
    changed: bool = False
    reading: bool = False
    quiet_for: float = 0
    age: float = 0


@dataclass(frozen=True)
class TurnBegan:
    """`prompt` is the user's own text. They `typed` it in the pane, or else sent it by mux."""

    prompt: str = ""
    typed: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Rested:
    """`outcome` is None outside a turn. `why` asks for the user's attention."""

    outcome: Outcome | None
    evidence: Source
    message: str = ""
    why: str = ""


@dataclass(frozen=True)
class Proposed:
    """The agent has written a commit message for its work."""

    message: str


@dataclass(frozen=True)
class Received:
    message: Message


@dataclass(frozen=True)
class Noted:
    kind: str
    text: str


@dataclass(frozen=True)
class Flagged:
    why: str


@dataclass(frozen=True)
class Compacted:
    pass


@dataclass(frozen=True)
class Spending:
    spent: Spent


@dataclass(frozen=True)
class Queued:
    purpose: Purpose
    after: str = "Your turn was paused to compact the context."


@dataclass(frozen=True)
class Withdrawn:
    """mux's own queued messages are no longer wanted."""

    why: str


Effect = (
    TurnBegan
    | Rested
    | Proposed
    | Received
    | Noted
    | Flagged
    | Compacted
    | Spending
    | Queued
    | Withdrawn
)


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
    remedies: list[str] = field(default_factory=list)
    halt: bool = False
    """Whether the hook should end the turn at the next tool boundary."""

    @property
    def sending(self) -> Message | None:
        """The message that is being typed, or has no receipt yet."""
        return next((m for m in self.pending if m.state is Delivery.SENDING), None)

    def tried(self, remedy: Remedy, agent: str | None = None) -> int:
        return self.remedies.count(f"{remedy} {agent or self.run.agent}")

    def set(self, status: Status, reason: str = "") -> None:
        if status is not self.run.status:
            self.run.status_at = self.now
        self.run.status, self.run.reason = status, reason

    def enter(self, phase: Phase) -> None:
        self.memory.phase, self.memory.phase_at = phase, self.now

    def begin_turn(self, prompt: str = "") -> None:
        if prompt or not self.in_turn:
            is_sent = bool(self.effects) and isinstance(self.effects[-1], Received)
            self.effects.append(TurnBegan(prompt, typed=not is_sent))
        self.in_turn = True

    def rest(self, outcome: Outcome, evidence: Source, message: str = "", why: str = "") -> None:
        """Outside a turn, only a completion says anything about the work."""
        if self.memory.guessed and outcome is Outcome.COMPLETED and evidence is not Source.SCREEN:
            self.begin_turn()  # It had only been quiet, and this is the real end.
        by_screen = evidence is Source.SCREEN and not self.agent.hooks
        self.memory.guessed = by_screen and (self.in_turn or self.memory.guessed)
        if self.in_turn or outcome is Outcome.COMPLETED:
            why = why or (self.memory.gave_up if self.in_turn else "")
            self.effects.append(Rested(outcome if self.in_turn else None, evidence, message, why))
        elif why:
            self.effects.append(Flagged(why))
        self.run.last_message = message or ("" if self.in_turn else self.run.last_message)
        self.memory.completed |= self.in_turn and outcome is Outcome.COMPLETED
        self.memory.answered = self.memory.stopping = self.in_turn = False
