"""What can be done with an operation of the journal, and whether one can be undone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from mux.errors import BadInput, MuxError
from mux.model import Actor, Landing, LockedTask, OperationState
from mux.model.operations import Closing, Op, Operation, Rewind
from mux.workspace import Workspace


@dataclass(frozen=True)
class UndoOptions:
    """For the undo of a merge: the user's environment, and their commit message for a revert."""

    env: Mapping[str, str]
    check: bool = True
    message: str = ""


@dataclass(frozen=True)
class Handler(Generic[Op]):
    """Acts on one operation. Each kind has a subclass, whose `apply` carries it out."""

    ws: Workspace
    actor: Actor
    operation: Op

    def recover(self, task: LockedTask) -> None:
        """Finish or roll back the operation, which a killed process has left open."""
        raise NotImplementedError(f"a {self.operation.kind} is never left open")

    def undo(self, options: UndoOptions) -> Landing | None:
        """Lock the task and take the operation back, or queue that and return the row."""
        raise NotImplementedError(f"a {self.operation.kind} cannot be undone")


def require_undoable(ws: Workspace, operation_id: int) -> Operation:
    """That merge, discard or rewind. Raises unless it is done, and is its task's newest."""
    operations = ws.board.operations
    operation = operations.find(operation_id)
    if not isinstance(operation, Closing | Rewind):
        raise BadInput(
            f"there is no merge, discard, rewind or import numbered {operation_id}",
            "`mux undo --list` shows them.",
        )
    if operation.state is not OperationState.DONE:
        raise MuxError(f"operation {operation.id} is {operation.state}", "See `mux undo --list`.")
    (newest,) = operations.undoable(operation.task_id, limit=1)
    if newest.id != operation.id:
        raise MuxError(
            f"task {operation.task_id} has a later {newest.action}",
            f"`mux undo {newest.id}` first.",
        )
    return operation
