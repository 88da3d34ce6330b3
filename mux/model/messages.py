"""What the user, the agents and mux say to each other."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from mux.model.journal import Actor
from mux.util.text import LABEL


class Purpose(StrEnum):
    """Why a message is sent."""

    BRIEF = "brief"
    TEXT = "text"
    COMPACT = "compact"
    CONTINUE = "continue"
    TO_USER = "to user"


class Delivery(StrEnum):
    """How far a message has come. Once it is `sending`, it never goes back to `queued`.

    One for the user is `unread` until it is read or, if it is a question, answered.
    """

    PAUSED = "paused"
    QUEUED = "queued"
    SENDING = "sending"
    UNREAD = "unread"
    DELIVERED = "delivered"
    IN_DOUBT = "in doubt"
    DROPPED = "dropped"


class NoteKind(StrEnum):
    """Why a message is held or dropped, where mux acts on that. Its `note` is only shown."""

    NO_BOX = "no box"
    DRAFT = "draft"
    REPEAT = "repeat"
    OFFERED = "offered"
    """The agent's hook takes it at the next tool boundary."""
    NO_STEERING = "no steering"
    """It is urgent, but cannot reach this agent within a turn."""


@dataclass(kw_only=True)
class Message:
    """A message for the agent of `task_id` or, with `Purpose.TO_USER`, from it.

    `peer` is the sending task, if an agent sent it. `text` is what is typed, and begins with the
    `label`. `note` says why it is held, in doubt, dropped or unanswered. `shown` holds fingerprints
    of the screen and of the input box just before Enter. An `urgent` one is to reach a working
    agent within its turn.

    `asks` marks a question, which is `open` until it is answered or abandoned. The asker waits
    until `awaited_until` at most. `cause` is the last message that the sender got from another
    agent, and `hops` counts the messages between agents since the user last took part.
    """

    id: int
    task_id: int
    sender: str
    purpose: Purpose
    text: str
    state: Delivery
    created_at: float
    note: str = ""
    note_kind: NoteKind | None = None
    enters: int = 0
    entered_at: float | None = None
    shown: list[str] = field(default_factory=list)
    peer: int | None = None
    label: str = ""
    asks: bool = False
    open: bool = False
    awaited_until: float | None = None
    reply_to: int | None = None
    cause: int | None = None
    hops: int = 0
    urgent: bool = False

    @property
    def body(self) -> str:
        """What its sender wrote."""
        return self.text.removeprefix(self.label)

    def is_written_by(self, actor: Actor) -> bool:
        """Whether these are the actor's own words, rather than what mux sends on their behalf."""
        is_from_mux = self.text.startswith(LABEL) and not self.label
        return self.purpose is Purpose.TEXT and self.sender == actor.name and not is_from_mux

    @property
    def source(self) -> int | None:
        """The task that it is from, or None for the user and mux."""
        return self.task_id if self.purpose is Purpose.TO_USER else self.peer

    @property
    def target(self) -> int | None:
        """The task that it is for, or None for the user."""
        return None if self.purpose is Purpose.TO_USER else self.task_id

    @property
    def tasks(self) -> tuple[int, ...]:
        """The key of its thread: two task ids, or one for a thread with the user."""
        return tuple(sorted({self.task_id, self.peer or self.task_id}))

    @property
    def route(self) -> str:
        return f"{self.sender} to {f'task {self.target}' if self.target else 'user'}"

    @property
    def standing(self) -> str:
        """Its delivery status in words. Empty if it simply arrived."""
        if self.state is Delivery.DELIVERED or (self.open and self.state is Delivery.UNREAD):
            return "awaits an answer" if self.open else self.note
        return f"{self.state}: {self.note}" if self.note else self.state


class Thread(NamedTuple):
    """What two tasks, or a task and the user, have said to each other, oldest first."""

    tasks: tuple[int, ...]
    messages: list[Message]

    @property
    def title(self) -> str:
        first, *other = self.tasks
        return f"tasks {first} and {other[0]}" if other else f"task {first} and the user"

    @property
    def paused(self) -> bool:
        return any(message.state is Delivery.PAUSED for message in self.messages)
