"""Takes one file's change out of a task's work, and puts it back."""

from collections.abc import Sequence

from mux.cluster.rpc import on_owner
from mux.errors import MuxError
from mux.git import checkout, sparse
from mux.locks import Lock
from mux.model import Action, Actor, Operation, OperationState, Task
from mux.ops.task_locks import locked_task
from mux.review import comments
from mux.review.patch import FileChange
from mux.tasks import actors
from mux.util.text import listing, one_line
from mux.workspace import Workspace
from mux.worktrees import folders, snapshot, trash

NOTE = "I took your change to this file out of the work. Leave the file as it is."


def drop(ws: Workspace, actor: Actor, task_id: int, file: FileChange) -> Operation:
    """Revert the file to the task's fork. The agent is told with the next batch of comments."""
    return _drop(ws, actor, task_id, list(dict.fromkeys([file.path, file.old_path])))


@on_owner
def _drop(ws: Workspace, actor: Actor, task_id: int, paths: list[str]) -> Operation:
    actors.require_user(actor, "drop a file")
    with locked_task(ws, task_id) as task:
        taken = _at_rest(ws, task)
        tree = _with_paths_of(ws, taken.tree, taken.fork, paths)
        if tree == taken.tree:
            raise MuxError(f"task {task_id} does not change {one_line(paths[0])}")
        # Saved first and written last, so that a kill leaves nothing to recover.
        with ws.board.transaction():
            facts = {"paths": paths, "work": taken.commit, "base": taken.fork}
            operation = ws.board.operations.begin(task_id, Action.DROP, actor, **facts)
            ws.board.operations.update(operation.id, state=OperationState.DONE)
        try:
            trash.save(ws, task, operation.id, taken)
            _write(ws, task, taken.tree, tree)
        except MuxError:
            ws.board.operations.update(operation.id, state=OperationState.UNDONE)
            raise
        with ws.board.transaction():
            comments.put(ws, actor, task_id, paths[0], None, NOTE)
            text = f"{one_line(paths[0])}; it is saved in {taken.commit[:10]}"
            ws.board.events.add(task_id, actor, "dropped", text)
    snapshot.measure(ws, task_id)
    return operation


@on_owner
def put_back(ws: Workspace, actor: Actor, operation: Operation) -> None:
    actors.require_user(actor, "put a file back")
    paths, work = operation.facts["paths"], operation.facts["work"]
    with locked_task(ws, operation.task_id) as task:
        taken = _at_rest(ws, task)
        if _with_paths_of(ws, taken.tree, operation.facts["base"], paths) != taken.tree:
            raise MuxError(
                f"{listing(paths)} has changed since it was dropped",
                f"What was dropped is in the commit {work[:10]}.",
            )
        _write(ws, task, taken.tree, _with_paths_of(ws, taken.tree, work, paths))
        board, note = ws.board, (comments.name_of(paths[0]), NOTE)
        with board.transaction():
            board.operations.update(operation.id, state=OperationState.UNDONE)
            unsent = board.comments.of_task(task.id)
            board.comments.delete(c for c in unsent if (c.path, c.text) == note)
            board.events.add(task.id, actor, "undone", f"{listing(paths)} is back")
    snapshot.measure(ws, operation.task_id)


def _at_rest(ws: Workspace, task: Task) -> snapshot.Snapshot:
    if not (card := ws.board.card(task.id)).is_at_rest:
        raise MuxError(
            f"the agent of task {task.id} is not at rest: it is {card.status}",
            f"Wait for it; `mux stop {task.id}` stops it.",
        )
    if ws.board.landings.queued_for(task.id):
        raise MuxError(f"task {task.id} is in the landing queue", "Try again once it is out.")
    if taken := snapshot.measure(ws, task.id):
        return taken
    raise MuxError(f"task {task.id} has no worktree", f"It is in {task.state}.")


def _with_paths_of(ws: Workspace, tree: str, source: str, paths: Sequence[str]) -> str:
    """That tree, with these files as they are in the commit `source`."""
    listed = ws.git.fields("--literal-pathspecs", "ls-tree", "-z", source, "--", *paths)
    gone = [f"0 {'0' * len(tree)}\t{path}" for path in paths]
    entries = [*gone, *(entry for entry in listed if entry.split()[1] != "tree")]
    with ws.git.temp_index() as spare:
        spare.line("read-tree", tree)
        spare.fields("update-index", "-z", "--index-info", paths=entries)
        return spare.line("write-tree")


def _write(ws: Workspace, task: Task, old: str, new: str) -> None:
    """Write the files with git, which follows no link. The agent's index and branch stay."""
    with ws.lock(Lock.SNAPSHOT, task.id), folders.git_of(task).temp_index() as spare:
        spare.line("read-tree", "--reset", "-i", old)
        if blocked := checkout.in_the_way(spare, old, ws.git.changed(old, new)):
            raise MuxError(f"{listing(blocked)} would be overwritten", "Move it away first.")
        checkout.follow(sparse.without_patterns(spare), old, new)
