"""Closes a task with its worktree saved in the trash, and restores it. Safe to repeat."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import PurePosixPath

from mux.agents import environment, handoffs
from mux.errors import GitFailed
from mux.locks import Lock
from mux.model import Actor, Operation, OperationState, Purpose, State, Task, TaskEvent
from mux.tasks import transitions
from mux.workspace import Workspace
from mux.worktrees import bases, lifecycle, naming, operation_refs, snapshot, trash
from mux.worktrees.snapshot import Snapshot

_NO_WORKTREE = dict.fromkeys(("worktree", "git_dir", "branch", "seen"))


def saved_by(operation: Operation) -> trash.Saved | None:
    return trash.Saved(**operation.facts["saved"]) if "saved" in operation.facts else None


def to_restore(operation: Operation) -> trash.Saved | None:
    """The worktree that an undo brings back. A task that has been reopened keeps its new one."""
    return None if operation.facts.get("reopened") else saved_by(operation)


def final_snapshot(ws: Workspace, task: Task) -> Snapshot:
    """A new snapshot, or the last one if git fails. The trash keeps the whole folder anyway."""
    try:
        return snapshot.measure(ws, task.id) or snapshot.last_known(ws, task)
    except GitFailed:
        return snapshot.last_known(ws, task)


def run_pre_remove_hook(ws: Workspace, operation: Operation, env: Mapping[str, str]) -> None:
    """Run the `pre_remove` hook, at most once. Call this with the agent stopped."""
    task = ws.board.tasks.get(operation.task_id)
    if task.worktree and not (operation.facts.get("left") or saved_by(operation)):
        ws.board.operations.note(operation, left=True)
        lifecycle.notify(ws, task, "pre_remove", env)


def archive_worktree(
    ws: Workspace, operation: Operation, task: Task, taken: Snapshot | None
) -> None:
    """Save the work and trash the worktree. Stop the agent first. A retry needs no `taken`."""
    with ws.lock(Lock.SNAPSHOT, task.id):
        if taken and not saved_by(operation):
            saved = trash.save(ws, task, operation.id, taken)
            handoffs.keep_files(ws, task.id, taken.fork, taken.commit)
            ws.board.operations.note(operation, saved=asdict(saved))
        if saved_before := saved_by(operation):
            ws.board.tasks.update(task.id, **_NO_WORKTREE)
            trash.move_to_trash(ws, saved_before)
            ws.git.delete_refs(ws.git.refs(snapshot.refs_of(task.id)))
            tips = bases.tips_of(ws, task.base or "")
            # The queue removes a pin only when it next runs, and with it the row's environment.
            operation_refs.hide(ws.git, [snapshot.pin_of(task.id)], tips)


def close(
    ws: Workspace, actor: Actor, operation: Operation, state: State, text: str, **columns: object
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
        ws.board.tasks.change(operation.task_id, actor, state, text, claimed_by=None, **columns)
    environment.pull_env_file(ws, operation.task_id).unlink(missing_ok=True)
    environment.review_env_file(ws, operation.task_id).unlink(missing_ok=True)


def restore_worktree(ws: Workspace, undo: Operation, saved: trash.Saved) -> dict[str, object]:
    """Restore the worktree, and return the card's columns that name it."""
    if "branch" not in undo.facts:
        with ws.lock(Lock.REPOSITORY):
            branch = saved.branch
            if not _can_have_branch(ws, saved):
                task = ws.board.tasks.get(undo.task_id)
                branch = naming.free_names(ws, replace(task, title=f"{task.title[:30]} again"))[0]
            ws.board.operations.note(undo, branch=branch)
    git = trash.restore(ws, saved, undo.facts["branch"])
    # If someone has emptied both the trash and the reflogs, only the branch's commits are left.
    work = ws.git.commit_at(saved.snapshot) or git.line("rev-parse", "HEAD")
    ws.git.hold(snapshot.ref_of(undo.task_id), work, saved.fork)
    return {
        "worktree": saved.worktree,
        "git_dir": str(git.git_dir),
        "branch": undo.facts["branch"],
        "adopted": saved.adopted and undo.facts["branch"] == saved.branch,
        "snapshot": work,
        "measured_from": saved.fork,
    }


def _can_have_branch(ws: Workspace, saved: trash.Saved) -> bool:
    """Whether the branch name is free or, for an adopted branch, unmoved and not checked out."""
    branch = saved.branch
    if saved.adopted and saved.tip and ws.git.tip(branch) == saved.tip:
        return all(c.branch != branch for c in ws.git.checkouts(ws.location.checkout))
    above = map(str, PurePosixPath(branch).parents[:-1])
    return not (ws.git.refs(f"refs/heads/{branch}") or any(map(ws.git.tip, above)))
