"""Throws a task away, having saved it first."""

import os
from collections.abc import Mapping

from mux.errors import MuxError
from mux.model import CLOSED, Actor, LockedTask, State
from mux.model.operations import Discard, Operation
from mux.ops import archive, restore
from mux.ops.task_locks import locked_task, reread
from mux.runs.stop import cancel_start, stop_agent
from mux.tasks import hierarchy, transitions
from mux.util.text import count, listing
from mux.workspace import Workspace


def discard(
    ws: Workspace, actor: Actor, task_id: int, env: Mapping[str, str] = os.environ
) -> Discard | None:
    """Discard a task and its open subtasks. Return the operation; None if already discarded."""
    cancel_start(ws, task_id)
    with locked_task(ws, task_id) as task:
        if task.state is State.DISCARDED:
            return None
        if task.state is State.DONE:
            raise MuxError(f"task {task_id} is done", "`mux undo` takes a merge back.")
        handler = begin(ws, actor, task)
        handler.apply(task, env)
    if task.parent:
        transitions.refresh_board(ws)  # So that the supervisor tells its parent.
    return handler.operation


class DiscardHandler(restore.RestorableHandler[Discard]):
    def apply(self, task: LockedTask, env: Mapping[str, str] | None = None) -> None:
        """Discard the task and its subtasks. Recovery passes no `env`, so no hook runs then."""
        ws, actor, operation, task = self.ws, self.actor, self.operation, reread(self.ws, task)
        stop_agent(ws, actor, task)
        for child in hierarchy.open_children(ws, task.id):
            cancel_start(ws, child.id)
            with locked_task(ws, child.id) as held:
                if held.state not in CLOSED:
                    begin(ws, actor, held, along=operation.id).apply(held, env)
        archive.archive_worktree(ws, operation, task, env)
        archive.close(ws, actor, operation, State.DISCARDED, summary(ws, operation))

    recover = apply


def begin(
    ws: Workspace, actor: Actor, task: LockedTask, along: int | None = None
) -> DiscardHandler:
    # A worker's lease is not given back by an undo.
    was = State.TODO if task.lease_until else task.state
    holder = None if task.lease_until else task.claimed_by
    operation = Discard(was=was, holder=holder, along=along)
    return DiscardHandler(ws, actor, ws.board.operations.begin(task, actor, operation))


def summary(ws: Workspace, operation: Operation) -> str:
    if not operation.saved:
        return "it had no worktree"
    task = ws.board.tasks.get(operation.task_id)
    changes = f"{count(task.files, 'changed file')} (+{task.added} -{task.removed})"
    ids = [op.task_id for op in restore.subtask_discards(ws, operation)]
    also = f"; {count(len(ids), 'subtask')} went with it: {listing(ids)}" if ids else ""
    if operation.saved.in_place:
        return f"{operation.saved.worktree} stays as it is, with {changes}{also}"
    return f"saved its worktree with {changes}{also}"
