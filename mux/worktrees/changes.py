"""A task's changes, as a pair of commits to diff."""

from mux.errors import MuxError
from mux.model.operations import Discard, Merge, ParentMerge, PullMerge
from mux.model.work import Changes
from mux.util.text import count, one_line
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots, snapshot
from mux.worktrees.selection import Reason

_MAX_NOTES = 20


def notes_on(taken: snapshot.Snapshot) -> list[str]:
    """Notes to show with a diff: the paths left out and why, then the snapshot's own notes."""
    shown = sorted(taken.left_out, key=lambda item: item.reason == Reason.SET_UP)[:_MAX_NOTES]
    notes = [f"{one_line(item.path)} is left out: it is {item.reason}" for item in shown]
    if more := len(taken.left_out) - len(shown):
        notes.append(f"{count(more, 'more path')} left out; `mux show --json` lists all")
    return [*notes, *taken.notes]


def differs_from_read(ws: Workspace, read: str | None, tree: str | None) -> bool:
    """Whether the user has read a commit, `read`, whose tree differs from the current `tree`."""
    return bool(read and ws.git.maybe("rev-parse", "-q", "--verify", f"{read}^{{tree}}") != tree)


def changes_of(ws: Workspace, task_id: int, *, watching: bool = False) -> Changes:
    """The worktree's current changes or, if it was removed, what was merged or discarded."""
    if taken := snapshot.measure(ws, task_id, watching=watching):
        return Changes(taken.fork, taken.commit, notes_on(taken), taken.blockers)
    task = ws.board.tasks.get(task_id)
    if ws.board.is_elsewhere(task):
        if task.merge_commit and ws.git.missing([task.merge_commit]):
            shared_snapshots.fetch_base(ws, task.base)
        shared_snapshots.fetch_new(ws, [task])
    for operation in ws.board.operations.undoable(task_id):
        if isinstance(operation, Merge | ParentMerge) and operation.before != operation.after:
            return Changes(str(operation.before), str(operation.after))
        if isinstance(operation, Discard | PullMerge) and operation.saved:
            return Changes(operation.saved.fork, operation.saved.snapshot)
    if task.merge_commit:
        return Changes(f"{task.merge_commit}^", task.merge_commit)
    raise MuxError(f"task {task_id} has no worktree, so no changes", f"It is in {task.state}.")
