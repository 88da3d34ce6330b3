"""Takes one file's change out of a task's work, and puts it back."""

from mux.errors import MuxError
from mux.git import checkout, sparse
from mux.locks import Lock
from mux.merge import base_sync
from mux.model import Actor, FlagKind, LockedTask, OperationState
from mux.model.diffs import columns_of, name_of
from mux.model.operations import Drop
from mux.ops.journal import Handler, UndoOptions
from mux.ops.restore import back_to_review
from mux.ops.task_locks import locked_task
from mux.util.text import listing, one_line
from mux.workspace import Workspace
from mux.worktrees import folders, snapshot, trash

NOTE = "I took your change to this file out of the work. Leave the file as it is."


def drop(ws: Workspace, actor: Actor, task_id: int, paths: list[str]) -> Drop:
    """Revert the file to the task's fork. The agent is told with the next batch of comments."""
    with locked_task(ws, task_id) as task:
        base_sync.require_at_rest(ws, task, "change")
        taken = snapshot.of_worktree(ws, task)
        tree = checkout.with_paths_of(ws.git, taken.tree, taken.fork, paths)
        if tree == taken.tree:
            raise MuxError(f"task {task_id} does not change {one_line(paths[0])}")
        # Saved first and written last, so that a kill leaves nothing to recover.
        with ws.board.transaction():
            operation = Drop(paths=paths, work=taken.commit, base=taken.fork)
            operation = ws.board.operations.begin(task, actor, operation)
            ws.board.operations.update(operation.id, state=OperationState.DONE)
        DropHandler(ws, actor, operation).apply(task, taken, tree)
    snapshot.measure(ws, task_id)
    return operation


class DropHandler(Handler[Drop]):
    def apply(self, task: LockedTask, taken: snapshot.Snapshot, tree: str) -> None:
        ws, actor, operation, paths = self.ws, self.actor, self.operation, self.operation.paths
        try:
            trash.save(ws, task, operation.id, taken)
            _write(ws, task, taken.tree, tree)
        except MuxError:
            ws.board.operations.update(operation.id, state=OperationState.UNDONE)
            raise
        with ws.board.transaction():
            place = columns_of(paths[0], None)
            ws.board.comments.add(task.id, NOTE, is_drop_note=True, **place)
            ws.board.tasks.unflag(task.id, FlagKind.LANDING_FAILED)  # That was other work.
            text = f"{one_line(paths[0])}; it is saved in {taken.commit[:10]}"
            ws.board.events.add(task.id, actor, "dropped", text)

    def undo(self, options: UndoOptions) -> None:
        ws, actor, operation = self.ws, self.actor, self.operation
        paths, work = operation.paths, operation.work
        with locked_task(ws, operation.task_id) as task:
            base_sync.require_at_rest(ws, task, "change")
            taken = snapshot.of_worktree(ws, task)
            if checkout.with_paths_of(ws.git, taken.tree, operation.base, paths) != taken.tree:
                raise MuxError(
                    f"{listing(paths)} has changed since it was dropped",
                    f"What was dropped is in the commit {work[:10]}.",
                )
            _write(ws, task, taken.tree, checkout.with_paths_of(ws.git, taken.tree, work, paths))
            board, path = ws.board, name_of(paths[0])
            with board.transaction():
                board.operations.update(operation.id, state=OperationState.UNDONE)
                unsent = board.comments.of_task(task.id)
                board.comments.delete(c for c in unsent if c.is_drop_note and c.path == path)
                back_to_review(ws, operation)
                board.events.add(task.id, actor, "undone", f"{listing(paths)} is back")
        snapshot.measure(ws, operation.task_id)


def _write(ws: Workspace, task: LockedTask, old: str, new: str) -> None:
    """Write the files with git, which follows no link. The agent's index and branch stay."""
    with ws.lock(Lock.SNAPSHOT, task.id), folders.git_of(task).temp_index() as spare:
        spare.line("read-tree", "--reset", "-i", old)
        if blocked := checkout.in_the_way(spare, old, ws.git.changed(old, new)):
            raise MuxError(f"{listing(blocked)} would be overwritten", "Move it away first.")
        checkout.follow(sparse.without_patterns(spare), old, new)
