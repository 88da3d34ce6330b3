"""Actors, events, and the actions and states of operations."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

WARNING = "warning"
"""The kind of event that a command shows to the user when it ends."""
QUIET_KINDS = ("usage", "changes", "behind", "tool", "comments", "checking", "tests")
"""The kinds of event that a log leaves out unless it is asked for them."""


class Action(StrEnum):
    """What users and the API call an operation. Several kinds may share one."""

    START = "start"
    MERGE = "merge"
    DISCARD = "discard"
    UNDO = "undo"
    SYNC = "sync"
    DROP = "drop"
    REWIND = "rewind"
    ADOPT = "adopt"
    RESCUE = "rescue"
    IMPORT = "import"


class OperationState(StrEnum):
    """An operation's state. `owed` means that its machine has not started it yet."""

    OWED = "owed"
    OPEN = "open"
    DONE = "done"
    ROLLED_BACK = "rolled back"
    UNDONE = "undone"
    EXPIRED = "expired"


@dataclass(frozen=True)
class Actor:
    """Who requests an action. `task` is set when that is the agent of a task.

    An `outside` actor is an agent that mux did not launch, such as an editor's. A `remote` one
    asks from another machine.
    """

    name: str
    task: int | None = None
    outside: bool = False
    remote: bool = field(default=False, compare=False)

    @property
    def is_agent(self) -> bool:
        """Whether an agent asks. An outside one has no task, and is no user either."""
        return self.task is not None or self.outside


USER = Actor("user")
SUPERVISOR = Actor("supervisor")


class Event(NamedTuple):
    """A line of the log. Readers use its id as their cursor."""

    id: int
    task_id: int | None
    at: float
    actor: str
    kind: str
    text: str
    is_holdup: bool = False
    """It says why work is not moving, so `mux run` shows it whatever its kind."""
