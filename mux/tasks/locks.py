"""A task has at most one open operation, and its owner holds the task's lock."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mux.errors import Taken
from mux.model import Task
from mux.workspace import Workspace
from mux.worktrees import mending

PATIENCE = 30.0


@contextmanager
def task_lock(ws: Workspace, task_id: int, patience: float) -> Iterator[None]:
    """The lock is this machine's. The fence sees to it that no other has the task meanwhile."""
    with ws.lock(f"task {task_id}", patience), ws.board.fence(task_id):
        if ws.address and (task := ws.board.tasks.find(task_id)):
            ws.require_here(task)
        yield


@contextmanager
def holding(ws: Workspace, task_id: int, patience: float = PATIENCE) -> Iterator[Task]:
    """The task as it is now, with nobody else acting on it."""
    ws.board.tasks.get(task_id)
    with task_lock(ws, task_id, patience):
        if operation := ws.board.operations.open_on(task_id):
            raise Taken(
                f"task {task_id} has an unfinished {operation.action}",
                f"The next command tries to finish it; `mux log {task_id}` says what stops it.",
            )
        yield mending.follow(ws, ws.board.tasks.get(task_id))


def follow_changes_by_hand(ws: Workspace) -> None:
    for task_id, worktree, record, branch in ws.board.tasks.places():
        if not mending.is_as_recorded(ws, worktree, record, branch):
            with suppress(Taken), holding(ws, task_id, patience=0):
                pass
