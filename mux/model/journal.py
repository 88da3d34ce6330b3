"""Actors, operations and events."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

WARNING = "warning"
"""The kind of event that a command shows to the user when it ends."""
QUIET_KINDS = ("usage", "changes", "behind")
"""The kinds of event that a log leaves out unless it is asked for them."""


@dataclass(frozen=True)
class Actor:
    """Who requests an action. `task` is set when that is the agent of a task.

    An `outside` actor is an agent that mux did not launch, such as an editor's.
    """

    name: str
    task: int | None = None
    outside: bool = False


USER = Actor("user")
SUPERVISOR = Actor("supervisor")


class Action(StrEnum):
    """The kinds of operation."""

    START = "start"
    MERGE = "merge"
    DISCARD = "discard"
    UNDO = "undo"
    SYNC = "sync"
    DROP = "drop"
    REWIND = "rewind"
    ADOPT = "adopt"
    RESCUE = "rescue"


class OperationState(StrEnum):
    """An operation's state. `owed` means that its machine has not started it yet."""

    OWED = "owed"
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
    state: OperationState
    created_at: float
    facts: dict[str, Any] = field(default_factory=dict)
    machine: str | None = None

    @property
    def stands(self) -> bool:
        """Whether it was completed and has not been undone."""
        return self.state in (OperationState.DONE, OperationState.EXPIRED)


@dataclass(kw_only=True)
class Event:
    """A line of the log. Readers use its id as their cursor."""

    id: int
    task_id: int | None
    at: float
    actor: str
    kind: str
    text: str
    is_holdup: bool = False
    """It says why work is not moving, so `mux run` shows it whatever its kind."""
