"""Takes back a merge into a target, and deletes what is too old to be undone."""

import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mux.agents import sandboxing
from mux.errors import Busy
from mux.merge import scratch, submit, target
from mux.model import CLOSED, Actor, Landing, LockedTask, OperationState, State, Task
from mux.model.operations import Merge, MergeUndo, Operation
from mux.ops import restore
from mux.ops.journal import UndoOptions
from mux.ops.task_locks import TASK_LOCK_TIMEOUT, locked_task, reread
from mux.workspace import Workspace
from mux.worktrees import earlier_rounds, folders, forks, shared_snapshots, snapshot, trash

KEPT_FOR_DAYS = 30


def request(ws: Workspace, actor: Actor, merge: Merge, options: UndoOptions) -> Landing | None:
    """Undo the merge now or, if that must pass the gates, queue it. Needs the landing lock."""
    with locked_task(ws, merge.task_id) as task:
        merge = restore.require_restorable(ws, task, Merge, merge.id)
        if queued := ws.board.landings.queued_for(task.id):
            return queued
        old = merge.after
        new = merge.before if target.of(ws).tip(merge.target) else old  # The branch may be gone.
        if old != new and _needs_gates(ws, merge, options.check):
            return submit.enqueue(
                ws,
                ws.config(),
                actor,
                options.env,
                check=options.check,
                task=task,
                target=merge.target,
                fork=old,
                snapshot=new,
                message=options.message,
                undoes=merge.id,
            )
        undo = MergeUndo(
            undoes=merge.id, target=merge.target, before=old, after=new, span=[old, new]
        )
        undo = ws.board.operations.begin(task, actor, undo)
        target.move(ws, [undo])
        MergeUndoHandler(ws, actor, undo).apply(task)
        return None


def _needs_gates(ws: Workspace, merge: Merge, check: bool) -> bool:
    """Whether the undo needs the queue: a revert, or a reset to an unchecked mid-batch commit."""
    if not target.can_step_back(ws, merge.target, merge.after):
        return True
    return check and merge.before != merge.span[0]


class MergeUndoHandler(target.MoveHandler[MergeUndo]):
    def apply(self, task: LockedTask) -> None:
        """Restore the card, its worktree and the user's edits."""
        ws, undo = self.ws, self.operation
        merge, task = ws.board.operations.get_as(Merge, undo.undoes), reread(ws, task)
        columns, parts = restore.bring_back(ws, undo, merge)
        if undo.before != undo.after:
            how = "is back at " if undo.after == merge.before else "has a revert, "
            parts.insert(0, f"{undo.target} {how}{undo.after[:10]}")
        columns |= _before_merge(ws, merge, replace(task, **columns))
        if merge.to_restore and merge.to_restore.adopted and _was_stacked(ws, merge, task):
            columns["fork"] = task.fork
        parts += target.restore_edits(ws, merge)
        for other in earlier_rounds.built_on(ws, merge):
            parts.append(f"task {other.id} builds on this work, and would land without it")
        restore.finish(ws, self.actor, undo, merge, columns, parts)


def _was_stacked(ws: Workspace, merge: Merge, task: Task) -> bool:
    """Whether it was measured from commits that another task landed, which can be undone too."""
    measured = ws.board.landings.get(merge.landing).fork
    is_later = bool(task.fork and ws.git.contains(measured, task.fork))
    return is_later and not ws.git.contains(merge.before, measured)


def _before_merge(ws: Workspace, merge: Merge, task: Task) -> dict[str, Any]:
    """The task's fields that make the merged work count as its own again.

    If the worktree descends from what landed, no real commit can be the fork, so a synthetic one is
    made with the work taken out.
    """
    git = ws.git
    landing = ws.board.landings.get(merge.landing)
    heads = forks.heads_of(folders.git_of(task))
    now = landing.snapshot if merge.to_restore else forks.fork_at(ws, task, heads)
    if now != landing.snapshot:
        tree, files = git.merge_trees(merge.after, now, merge.before, ws.location.checkout)
        fork = now if files else git.wrap(tree, now)
        return {"fork": fork, "merge_commit": merge.card.merge_commit}
    fork = landing.fork
    if forks.fork_at(ws, replace(task, fork=fork, base=merge.card.base), heads) != fork:
        fork = git.wrap(git.tree_of(fork), now)
    return {"fork": fork, **vars(merge.card)}


def expire(ws: Workspace) -> None:
    """Delete undo data, logs and cached passes that are older than `KEPT_FOR_DAYS`."""
    if ws.board.timers.date_is_suspect():
        return
    moment = time.time() - KEPT_FOR_DAYS * 86400
    ws.board.verdicts.forget_passes_before(moment)
    scratch.remove_logs_before(ws, moment)
    shared_snapshots.drop_copies(ws)
    for operation in ws.board.operations.finished_before(moment):
        expire_operation(ws, operation)
        with suppress(Busy):
            forget(ws, operation.task_id)


def run_files(ws: Workspace, task: Task) -> list[Path]:
    """What `forget` removes."""
    folder, conversation = ws.task_dir(task.id), sandboxing.state_root(ws, task.id)
    if task.state is State.DONE and conversation.exists():
        return [path for path in folder.iterdir() if path != conversation]
    return [folder] if folder.exists() else []


def forget(ws: Workspace, task_id: int) -> None:
    """Remove the screens, signals and prompts of a task that no undo can bring back.

    A merged task can still be reopened, so a conversation that it had in the sandbox stays.
    """
    with locked_task(ws, task_id, timeout=0) as task:
        if task.state not in CLOSED or task.worktree or ws.board.operations.undoable(task_id):
            raise Busy(f"task {task_id} may still come back")
        for path in run_files(ws, task):
            if path.is_dir():
                folders.remove_tree(path)
            else:
                path.unlink()
        ws.git.delete_refs(ws.git.refs(snapshot.refs_of(task_id)))
        shared_snapshots.delete_remote_refs(ws, task)


def expire_operation(
    ws: Workspace, operation: Operation, timeout: float = TASK_LOCK_TIMEOUT
) -> None:
    """Delete an operation's trash and refs, so that it can no longer be undone."""
    has_left = ws.board.is_elsewhere(ws.board.tasks.get(operation.task_id))
    with nullcontext() if has_left else locked_task(ws, operation.task_id, timeout):
        trash.empty(ws, operation.id, operation.saved)
        if operation.state is not OperationState.ROLLED_BACK:
            ws.board.operations.update(operation.id, state=OperationState.EXPIRED)
