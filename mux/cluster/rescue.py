"""Cleans up when a lost machine comes back and finds that its task was taken over.

It stops the agent, keeps the work under a rescue ref, and puts the worktree in the trash.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mux.errors import GitFailed, RemoteFailed, RemoteUnreachable, TmuxFailed
from mux.locks import Lock
from mux.model import SUPERVISOR, OperationState, Run, Task
from mux.model.operations import LostRun, LostWorktree, Operation, Rescue, Saved, Start
from mux.ops.journal import Handler
from mux.runs.stop import end_processes
from mux.workspace import Workspace
from mux.worktrees import dev_servers, folders, shared_snapshots, snapshot, trash


def schedule_rescue(
    ws: Workspace, task: Task, run: Run | None, left: Operation | None, unbuilt: Saved | None
) -> None:
    """Record the rescue for the old machine to run. Call this in the takeover's transaction."""
    rescue = Rescue(unbuilt=unbuilt)
    if run and (run.live or task.worktree):
        rescue.run = LostRun(run.token, run.pid, run.pid_started)
    if task.worktree:
        rescue.card = LostWorktree(
            task.worktree,
            task.git_dir,
            task.branch,
            task.fork,
            task.snapshot,
            task.adopted,
            task.in_place,
        )
    elif isinstance(left, Start) and left.made:
        rescue.made, rescue.branched = left.made, left.branched
    else:  # The trashed worktree expires with the rescue. An undo may have begun to restore it.
        for operation in filter(None, [*ws.board.operations.undoable(task.id, limit=1), left]):
            rescue.saved = operation.saved or rescue.saved
    if rescue != Rescue():
        ws.board.operations.defer_to(str(task.machine), task.id, rescue)


def run_pending(ws: Workspace) -> None:
    """Run pending rescues, under the takeover lock. Agents stop first: a push may be slow."""
    owed = [op for op in ws.board.operations.owed() if isinstance(op, Rescue)]
    for operation in owed:
        _stop_agent(ws, operation)
    for operation in owed:
        RescueHandler(ws, SUPERVISOR, operation).apply()


class RescueHandler(Handler[Rescue]):
    def apply(self) -> None:
        ws, operation = self.ws, self.operation
        with ws.lock(Lock.TASK, operation.task_id):  # Not `task_lock`: the task is elsewhere.
            _stop_agent(ws, operation)  # A start that was under way has ended by now.
            _save_and_remove(ws, operation)
        _push_and_finish(ws, operation)


def ref_of(operation: Rescue) -> str:
    return f"{shared_snapshots.RESCUE_REFS}/{operation.task_id}/{operation.machine}-{operation.id}"


def _stop_agent(ws: Workspace, operation: Rescue) -> None:
    dev_servers.end_processes(ws, operation.task_id)
    if not (run := operation.run):
        return
    pane = None
    with suppress(TmuxFailed):  # The processes are known without tmux.
        pane = ws.panes.find(run.token)
    end_processes(ws, pane, run.token, run.pid, run.started)


def _save_and_remove(ws: Workspace, operation: Rescue) -> None:
    task_id = operation.task_id
    if operation.card and not operation.saved:
        task = replace(ws.board.tasks.get(task_id), **vars(operation.card))
        try:
            taken = snapshot.take(ws, task)
        except GitFailed:  # The whole folder is kept in the trash.
            taken = snapshot.last_known(ws, task)
        if taken.has_work:
            ws.git.set_ref(ref_of(operation), taken.shareable)
        operation.saved = trash.save(ws, task, operation.id, taken)
        ws.board.operations.save(operation)
    if saved := operation.saved:
        trash.move_to_trash(ws, saved)
    if unbuilt := operation.unbuilt:
        folders.destroy(ws, trash.rebuild_folder(ws, unbuilt.operation))
        trash.empty(ws, unbuilt.operation, unbuilt)
    now = ws.board.tasks.find(task_id)
    if now and now.machine == ws.board.machine:
        return  # The start was rolled back, and a new one on this machine uses the same names.
    if made := operation.made:  # No agent has been in it.
        folders.destroy(ws, Path(made.worktree))
        if operation.branched:
            folders.delete_branch(ws, made.branch, operation.branched)
    ws.git.delete_refs(ws.git.refs(snapshot.refs_of(task_id), snapshot.pin_of(task_id)))
    folders.remove_tree(ws.task_dir(task_id))


def _push_and_finish(ws: Workspace, operation: Rescue) -> None:
    refs, where = ws.git.refs(ref := ref_of(operation)), "there and on the remote"
    try:
        shared_snapshots.push_refs(ws, refs)
    except RemoteUnreachable:
        raise
    except RemoteFailed:
        where = "there alone, since the remote refused it"
    kept = f"its work is in {ref}, {where}" if refs else "it had no work of its own"
    with ws.board.transaction():
        ws.board.operations.update(operation.id, state=OperationState.DONE)
        text = f"the machine {operation.machine} is back and has let go; {kept}"
        ws.board.events.add(operation.task_id, SUPERVISOR, "rescued", text)
