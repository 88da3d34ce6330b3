"""Throws a task away, having saved it first."""

import os
from collections.abc import Mapping

from mux.cluster.rpc import on_owner
from mux.errors import MuxError
from mux.model import CLOSED, Action, Actor, Operation, State, Task
from mux.ops import archive
from mux.ops.task_locks import locked_task
from mux.runs.stop import cancel_start, stop_agent
from mux.tasks import actors, hierarchy, transitions
from mux.util.text import count, listing
from mux.workspace import Workspace


@on_owner
def discard(
    ws: Workspace, actor: Actor, task_id: int, env: Mapping[str, str] = os.environ
) -> Operation | None:
    """Discard a task and its open subtasks. Return the operation; None if already discarded."""
    actors.require_user(actor, "discard a task")
    cancel_start(ws, task_id)
    with locked_task(ws, task_id) as task:
        if task.state is State.DISCARDED:
            return None
        if task.state is State.DONE:
            raise MuxError(f"task {task_id} is done", "`mux undo` takes a merge back.")
        operation = begin(ws, actor, task)
        carry_out(ws, actor, operation, env)
    if task.parent:
        transitions.refresh_board(ws)  # So that the supervisor tells its parent.
    return operation


def begin(ws: Workspace, actor: Actor, task: Task, **facts: object) -> Operation:
    # A worker's lease is not given back by an undo.
    was = State.TODO if task.lease_until else task.state
    holder = None if task.lease_until else task.claimed_by
    return ws.board.operations.begin(
        task.id, Action.DISCARD, actor, was=was, holder=holder, **facts
    )


def carry_out(
    ws: Workspace, actor: Actor, operation: Operation, env: Mapping[str, str] | None = None
) -> None:
    """Perform or finish a discard. Recovery passes no `env`, so no hook runs then."""
    task = ws.board.tasks.get(operation.task_id)
    stop_agent(ws, actor, task)
    for child in hierarchy.open_children(ws, task.id):
        cancel_start(ws, child.id)
        with locked_task(ws, child.id) as held:
            if held.state not in CLOSED:
                carry_out(ws, actor, begin(ws, actor, held, along=operation.id), env)
    if env is not None:
        archive.run_pre_remove_hook(ws, operation, env)
    first_try = task.worktree and not archive.saved_by(operation)
    archive.archive_worktree(
        ws, operation, task, archive.final_snapshot(ws, task) if first_try else None
    )
    archive.close(ws, actor, operation, State.DISCARDED, summary(ws, operation))


def summary(ws: Workspace, operation: Operation) -> str:
    if not archive.saved_by(operation):
        return "it had no worktree"
    task = ws.board.tasks.get(operation.task_id)
    changes = f"{count(task.files, 'changed file')} (+{task.added} -{task.removed})"
    ids = [op.task_id for op in subtask_discards(ws, operation)]
    also = f"; {count(len(ids), 'subtask')} went with it: {listing(ids)}" if ids else ""
    return f"saved its worktree with {changes}{also}"


def subtask_discards(ws: Workspace, operation: Operation) -> list[Operation]:
    """The discards of subtasks, at any depth, that were part of this one and are not undone."""
    found = []
    for child in ws.board.tasks.children(operation.task_id):
        for last in ws.board.operations.undoable(child.id, limit=1):
            if last.facts.get("along") == operation.id:
                found += [last, *subtask_discards(ws, last)]
    return found
