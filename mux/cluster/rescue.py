"""Cleans up when a lost machine comes back and finds that its task was taken over.

It stops the agent, keeps the work under a rescue ref, and puts the worktree in the trash.
"""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from mux.errors import GitFailed, RemoteFailed, RemoteUnreachable, TmuxFailed
from mux.locks import Lock
from mux.model import SUPERVISOR, Action, Operation, OperationState, Run, Task
from mux.ops import archive
from mux.runs.stop import end_processes
from mux.workspace import Workspace
from mux.worktrees import folders, shared_snapshots, snapshot, trash

REFS = "refs/mux/rescue"
_WORKTREE_FIELDS = ("worktree", "git_dir", "branch", "fork", "snapshot", "adopted")


def schedule_rescue(
    ws: Workspace, task: Task, run: Run | None, left: Operation | None, unbuilt: trash.Saved | None
) -> None:
    """Record the rescue for the old machine to run. Call this in the takeover's transaction.

    `unbuilt` is a worktree that the old machine had yet to build after a takeover of its own.
    """
    facts: dict[str, object] = {"unbuilt": asdict(unbuilt)} if unbuilt else {}
    if run and (run.live or task.worktree):
        facts["run"] = {"token": run.token, "pid": run.pid, "started": run.pid_started}
    if task.worktree:
        facts["card"] = {name: getattr(task, name) for name in _WORKTREE_FIELDS}
    elif left and left.facts.get("made"):
        facts |= {"made": left.facts["made"], "branched": left.facts["branched"]}
    else:  # The trashed worktree expires with the rescue. An undo may have begun to restore it.
        last = ws.board.operations.undoable(task.id, limit=1)
        for operation in filter(archive.saved_by, [*last, *filter(None, [left])]):
            facts["saved"] = operation.facts["saved"]
    if facts:
        ws.board.operations.defer_to(str(task.machine), task.id, Action.RESCUE, **facts)


def run_pending(ws: Workspace) -> None:
    """Run pending rescues, under the `adopting` lock. Agents stop first: a push may be slow."""
    owed = [op for op in ws.board.operations.owed() if op.action is Action.RESCUE]
    for operation in owed:
        _stop_agent(ws, operation)
    for operation in owed:
        with ws.lock(Lock.TASK, operation.task_id):
            _stop_agent(ws, operation)  # A start that was under way has ended by now.
            _save_and_remove(ws, operation)
        _push_and_finish(ws, operation)


def ref_of(operation: Operation) -> str:
    return f"{REFS}/{operation.task_id}/{operation.machine}-{operation.id}"


def _stop_agent(ws: Workspace, operation: Operation) -> None:
    if not (run := operation.facts.get("run")):
        return
    pane = None
    with suppress(TmuxFailed):  # The processes are known without tmux.
        pane = ws.panes.all().get(run["token"])
    end_processes(ws, pane, run["token"], run["pid"], run["started"])


def _save_and_remove(ws: Workspace, operation: Operation) -> None:
    facts, task_id = operation.facts, operation.task_id
    if "card" in facts and not archive.saved_by(operation):
        task = replace(ws.board.tasks.get(task_id), **facts["card"])
        try:
            taken = snapshot.take(ws, task)
        except GitFailed:  # The whole folder is kept in the trash.
            taken = snapshot.last_known(ws, task)
        if taken.has_work:
            ws.git.set_ref(ref_of(operation), taken.shareable)
        ws.board.operations.note(operation, saved=asdict(trash.save(ws, task, operation.id, taken)))
    if saved := archive.saved_by(operation):
        trash.move_to_trash(ws, saved)
    if unbuilt := facts.get("unbuilt"):
        folders.destroy(ws, trash.rebuild_folder(ws, unbuilt["operation"]))
        trash.empty(ws, unbuilt["operation"], trash.Saved(**unbuilt))
    now = ws.board.tasks.find(task_id)
    if now and now.machine == ws.board.machine:
        return  # The start was rolled back, and a new one on this machine uses the same names.
    if made := facts.get("made"):  # No agent has been in it.
        folders.destroy(ws, Path(made["worktree"]))
        if facts["branched"]:
            folders.delete_branch(ws, made["branch"], facts["branched"])
    ws.git.delete_refs(ws.git.refs(snapshot.refs_of(task_id), snapshot.pin_of(task_id)))
    folders.remove_tree(ws.task_dir(task_id))


def _push_and_finish(ws: Workspace, operation: Operation) -> None:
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
