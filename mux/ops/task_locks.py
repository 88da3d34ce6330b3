"""Per-task locks. A task has at most one open operation, whose owner holds the task's lock."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, NewType, TypeVar, cast

from mux.errors import Busy
from mux.locks import Lock
from mux.model import Action, LockedTask
from mux.workspace import Workspace
from mux.worktrees import reconcile

if TYPE_CHECKING:
    from mux.model.operations import Operation

TASK_LOCK_TIMEOUT = 30.0
LockedSubtask = NewType("LockedSubtask", LockedTask)
"""A locked task whose parent, if it has one, is locked too."""
Locked = TypeVar("Locked", bound=LockedTask)


@contextmanager
def task_lock(ws: Workspace, task_id: int, timeout: float) -> Iterator[LockedTask]:
    """Lock a task on this machine. Board writes fail if another machine takes it meanwhile."""
    deadline = time.monotonic() + (TASK_LOCK_TIMEOUT if timeout < 0 else timeout)
    while _is_being_adopted(ws, task_id) and time.monotonic() < deadline:
        ws.wake_supervisor()
        time.sleep(0.1)
    with bare_task_lock(ws, task_id, timeout) as task:
        if _is_being_adopted(ws, task_id):
            raise Busy(f"the worktree of task {task_id} is being built", "Try again shortly.")
        yield task


@contextmanager
def bare_task_lock(ws: Workspace, task_id: int, timeout: float) -> Iterator[LockedTask]:
    """Lock a task without waiting for its takeover to finish. For the takeover itself."""
    with ws.lock(Lock.TASK, task_id, timeout=timeout), ws.board.fence(task_id):
        ws.require_here(task := ws.board.tasks.get(task_id))
        yield LockedTask(task)


def reread(ws: Workspace, task: Locked) -> Locked:
    """The task as the board has it now."""
    return cast(Locked, ws.board.tasks.get(task.id))


def _is_being_adopted(ws: Workspace, task_id: int) -> bool:
    owed = ws.board.operations.owed() if ws.address else ()
    return any(op.task_id == task_id and op.action is Action.ADOPT for op in owed)


@contextmanager
def locked_task(
    ws: Workspace, task_id: int, timeout: float = TASK_LOCK_TIMEOUT
) -> Iterator[LockedTask]:
    """Lock a task and yield its current state. Raises if it has an unfinished operation."""
    ws.board.tasks.get(task_id)
    with task_lock(ws, task_id, timeout) as task:
        if operation := ws.board.operations.open_on(task_id):
            _inherit(ws, operation)
            raise Busy(
                f"task {task_id} has an unfinished {operation.action}",
                f"The next command tries to finish it; `mux log {task_id}` says what stops it.",
            )
        yield reread(ws, task) if reconcile.update_card(ws, task) else task


@contextmanager
def lock_with_parent(
    ws: Workspace, task_id: int, timeout: float = TASK_LOCK_TIMEOUT
) -> Iterator[LockedSubtask]:
    """Lock the task and its parent. The parent's lock is always taken first."""
    with ExitStack() as stack:
        if parent := ws.board.tasks.get(task_id).parent:
            stack.enter_context(locked_task(ws, parent, timeout))
        yield LockedSubtask(stack.enter_context(locked_task(ws, task_id, timeout)))


def parent_of(ws: Workspace, task: LockedSubtask) -> LockedTask:
    return LockedTask(ws.board.tasks.get(task.parent or 0))


def _inherit(ws: Workspace, operation: "Operation") -> None:
    """Take over a lost machine's operation. No adoption would, if the card never started."""
    board = ws.board
    if operation.machine not in (None, board.machine) and board.machines.is_lost(operation.machine):
        board.operations.update(operation.id, machine=board.machine)
        ws.wake_supervisor()


def reconcile_worktrees(ws: Workspace) -> None:
    for task_id, worktree, record, branch in ws.board.tasks.places():
        if not reconcile.is_as_recorded(ws, worktree, record, branch):
            with suppress(Busy), locked_task(ws, task_id, timeout=0):
                pass
