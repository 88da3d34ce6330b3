"""Closes a task with its worktree saved in the trash. Safe to repeat."""

from collections.abc import Mapping

from mux.agents import environment, handoffs
from mux.errors import GitFailed
from mux.locks import Lock
from mux.model import SUPERVISOR, Actor, LockedTask, OperationState, Purpose, State, Task, TaskEvent
from mux.model.operations import Closing, Merge
from mux.ops.task_locks import reread
from mux.tasks import transitions
from mux.workspace import Workspace
from mux.worktrees import bases, dev_servers, lifecycle, operation_refs, snapshot, trash
from mux.worktrees.snapshot import Snapshot

_NO_WORKTREE = dict.fromkeys(("worktree", "git_dir", "branch", "seen")) | {"in_place": False}


def final_snapshot(ws: Workspace, task: Task) -> Snapshot:
    """A new snapshot, or the last one if git fails. The trash keeps the whole folder anyway."""
    try:
        return snapshot.measure(ws, task.id) or snapshot.last_known(ws, task)
    except GitFailed:
        return snapshot.last_known(ws, task)


def archive_worktree(
    ws: Workspace,
    operation: Closing,
    task: LockedTask,
    env: Mapping[str, str] | None,
    taken: Snapshot | None = None,
) -> None:
    """Save the work and trash the worktree. Stop the agent first.

    With `env`, the `pre_remove` hook runs before that, at most once.
    """
    dev_servers.stop(ws, SUPERVISOR, reread(ws, task), "its worktree is being removed")
    if env is not None and task.worktree and not (operation.left or operation.saved):
        operation.left = True
        ws.board.operations.save(operation)
        lifecycle.notify(ws, reread(ws, task), "pre_remove", env)
    if task.worktree and not (taken or operation.saved):
        taken = final_snapshot(ws, task)
    with ws.lock(Lock.SNAPSHOT, task.id):
        if taken and not operation.saved:
            saved = trash.save(ws, task, operation.id, taken)
            handoffs.keep_files(ws, task.id, taken.fork, taken.commit)
            operation.saved = saved
            ws.board.operations.save(operation)
        if operation.saved:
            ws.board.tasks.update(task.id, **_NO_WORKTREE)
            trash.move_to_trash(ws, operation.saved)
            ws.git.delete_refs(ws.git.refs(snapshot.refs_of(task.id)))
            # The queue removes a pin only when it next runs, and with it the row's environment.
            if not isinstance(operation, Merge):  # Then the pin holds only what has landed.
                tips = bases.tips_of(ws, task.base or "")
                operation_refs.hide(ws.git, [snapshot.pin_of(task.id)], tips)


def close(
    ws: Workspace, actor: Actor, operation: Closing, state: State, text: str, **columns: object
) -> None:
    """End the operation, and put the card in its last column."""
    with ws.board.transaction():
        ws.board.outbox.drop(operation.task_id, f"the task is {state}", *Purpose)
        ws.board.operations.update(operation.id, state=OperationState.DONE)
        ws.board.landings.stop_requeueing(operation.task_id)
        ws.board.reviews.stop_driving(operation.task_id)
        if queued := ws.board.landings.queued_for(operation.task_id):
            result = f"task {operation.task_id} is {state} by now"
            ws.board.landings.cancel(queued.id, result)
        event = TaskEvent.MERGE if state is State.DONE else TaskEvent.DISCARD
        transitions.apply(ws.board, operation.task_id, event)
        ws.board.tasks.change(
            operation.task_id, actor, state, text, claimed_by=None, checking=None, **columns
        )
    environment.pull_env_file(ws, operation.task_id).unlink(missing_ok=True)
    environment.review_env_file(ws, operation.task_id).unlink(missing_ok=True)
    environment.check_env_file(ws, operation.task_id).unlink(missing_ok=True)
