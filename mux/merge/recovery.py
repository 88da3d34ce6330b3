"""Finishes or rolls back what a killed process left: the open operations whose lock is free."""

from contextlib import suppress
from typing import Any

from mux.errors import BoardUnreachable, Busy, MuxError, RemoteUnreachable
from mux.locks import Lock
from mux.merge import (
    activity,
    base_sync,
    discards,
    finalize,
    parent_merge,
    rewinds,
    scratch,
    undo_ops,
)
from mux.model import SUPERVISOR, Actor, Flag, FlagKind
from mux.model import operations as kinds
from mux.model.operations import Operation
from mux.ops.journal import Handler
from mux.ops.restore import RestoreHandler
from mux.ops.task_locks import TASK_LOCK_TIMEOUT, task_lock
from mux.pulls import after_merge
from mux.runs.spawn import StartHandler
from mux.runs.stop import end_run
from mux.util.text import one_line
from mux.workspace import Workspace

_HANDLERS: dict[type[Operation], type[Handler[Any]]] = {
    kinds.Start: StartHandler,
    kinds.Merge: finalize.MergeHandler,
    kinds.MergeUndo: undo_ops.MergeUndoHandler,
    kinds.ParentMerge: parent_merge.ParentMergeHandler,
    kinds.ParentMergeUndo: parent_merge.ParentMergeUndoHandler,
    kinds.PullMerge: after_merge.PullMergeHandler,
    kinds.Discard: discards.DiscardHandler,
    kinds.Restore: RestoreHandler,
    kinds.Sync: base_sync.RewriteHandler,
    kinds.Rewind: rewinds.RewindHandler,
}
"""Every kind that can be left open. Others are done at once or, in the cluster, stay `owed`."""


def handler_of(ws: Workspace, actor: Actor, operation: Operation) -> Handler[Any]:
    return _HANDLERS[type(operation)](ws, actor, operation)


def recover(ws: Workspace) -> None:
    """Recover all interrupted operations. A failure flags that task's card; the rest go on."""
    board = ws.board
    unfinished = board.operations.open()
    half_stopped = {run.task_id for run in board.runs.live() if run.stopped}
    moving = {op.task_id for op in unfinished if isinstance(op, kinds.Move)}
    task_ids = sorted({op.task_id for op in unfinished} - moving | half_stopped)
    for task_id in task_ids:  # Parents first: a subtask's merge depends on its parent's sync.
        _recover(ws, task_id, moves=False)
    for task_id in reversed(task_ids[:-1]):  # But a parent's discard or undo needs subtasks first.
        if board.operations.open_on(task_id) and board.tasks.children(task_id):
            _recover(ws, task_id, moves=False)
    if moving:
        # If the lock is taken, its holder recovers them; otherwise the next call does.
        with suppress(Busy, RemoteUnreachable), ws.lock(Lock.LANDING, timeout=0):
            recover_moves(ws)
    if activity.is_recorded(ws) and not board.landings.queued():  # Else the next drain does this.
        with suppress(Busy), ws.lock(Lock.LANDING, timeout=0):
            scratch.clear(ws)  # A check may still be running, for a task that has gone.
            activity.end(ws)


def recover_moves(ws: Workspace) -> None:
    """Finish or roll back interrupted moves of a target. Call on taking the landing lock."""
    for operation in ws.board.operations.open():
        if isinstance(operation, kinds.Move):
            _recover(ws, operation.task_id, moves=True)


def _recover(ws: Workspace, task_id: int, *, moves: bool) -> None:
    board = ws.board
    try:
        with task_lock(ws, task_id, timeout=TASK_LOCK_TIMEOUT if moves else 0) as held:
            if operation := board.operations.open_on(task_id):
                if moves or not isinstance(operation, kinds.Move):
                    handler_of(ws, SUPERVISOR, operation).recover(held)
                    if held.flag_of(FlagKind.RECOVERY):
                        with board.transaction():
                            board.tasks.unflag(task_id, FlagKind.RECOVERY)
                            board.events.add(task_id, SUPERVISOR, "recovered", operation.action)
            elif (run := board.card(task_id).run) and run.live and run.stopped:
                end_run(ws, SUPERVISOR, run, "stopped")
    except Busy:
        return  # Its owner is alive.
    except (BoardUnreachable, RemoteUnreachable):
        raise
    except (MuxError, OSError) as error:
        output = error.output if isinstance(error, MuxError) else ""
        why = one_line(f"cannot finish an interrupted operation: {error} {output}", 400)
        if (task := board.tasks.find(task_id)) and Flag(FlagKind.RECOVERY, why) not in task.flags:
            board.tasks.flag(task_id, SUPERVISOR, FlagKind.RECOVERY, why)
