"""Throws a task away, having saved it first."""

from mux.errors import MuxError
from mux.landing import retiring
from mux.model import Action, Actor, Operation, State
from mux.tasks import actors
from mux.tasks.locks import holding
from mux.tasks.stopping import call_off_start
from mux.text import count
from mux.workspace import Workspace


def discard(ws: Workspace, actor: Actor, task_id: int) -> Operation | None:
    """Returns the operation to undo, or None if the task was discarded already."""
    actors.require_user(actor, "discard a task")
    call_off_start(ws, task_id)
    with holding(ws, task_id) as task:
        if task.state is State.DISCARDED:
            return None
        if task.state is State.DONE:
            raise MuxError(f"task {task_id} is done", "`mux undo` takes a merge back.")
        # A worker's lease is not given back by an undo.
        was = State.TODO if task.lease_until else task.state
        holder = None if task.lease_until else task.claimed_by
        operation = ws.board.operations.begin(
            task_id, Action.DISCARD, actor, was=was, holder=holder
        )
        carry_out(ws, actor, operation)
        return operation


def carry_out(ws: Workspace, actor: Actor, operation: Operation) -> None:
    task = ws.board.tasks.get(operation.task_id)
    retiring.stop_agent(ws, actor, task)
    first_try = task.worktree and not retiring.saved_by(operation)
    retiring.put_away(ws, operation, task, retiring.final_snapshot(ws, task) if first_try else None)
    retiring.close(ws, actor, operation, State.DISCARDED, summary(ws, operation))


def summary(ws: Workspace, operation: Operation) -> str:
    if not retiring.saved_by(operation):
        return "it had no worktree"
    task = ws.board.tasks.get(operation.task_id)
    changes = f"{count(task.files, 'changed file')} (+{task.added} -{task.removed})"
    return f"saved its worktree with {changes}"
