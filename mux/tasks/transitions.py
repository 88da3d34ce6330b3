"""The only writer of a task's state. `mux.model.states` lists the moves that it allows."""

from mux.db import Board, task_states
from mux.errors import MuxError
from mux.model import SUPERVISOR, Actor, State, Task, TaskEvent
from mux.model.states import TASK_TRANSITIONS
from mux.tasks import outdated_checks
from mux.workspace import Workspace


def apply(
    board: Board,
    task_id: int,
    event: TaskEvent,
    to: State | None = None,
    *,
    log_as: Actor | None = None,
) -> None:
    """Move the card as the table says, and clear the flags that this settles. Raises if it can't.

    `to` chooses where an event has several targets. Without `log_as`, the caller logs an event of
    its own, in the same transaction.
    """
    transition = TASK_TRANSITIONS[event]
    (target,) = [state for state in transition.targets if to in (None, state)]
    with board.transaction():
        if not (task := task_states.move(board, task_id, transition.sources, target)):
            state = board.tasks.get(task_id).state
            raise MuxError(f"task {task_id} cannot go from {state} to {target} ({event})")
        if task.flags:
            board.tasks.unflag(task_id, *transition.clears)
        if log_as:
            board.events.add(task_id, log_as, "state", target)


def claim(
    board: Board,
    task_id: int | None,
    holder: str,
    actor: Actor,
    event: TaskEvent = TaskEvent.CLAIM,
    *,
    lease: float | None = None,
) -> Task | None:
    """Take that card, or the next one, with a single conditional write. None if it is not free."""
    transition = TASK_TRANSITIONS[event]
    with board.transaction():
        board.timers.catch_up()
        _expire(board, now := board.now())
        task = task_states.move_next_ready(
            board, task_id, transition.sources, *transition.targets, outside=lease is not None
        )
        if task:
            task.claimed_by, task.lease_until = holder, None if lease is None else now + lease
            task.flags = [flag for flag in task.flags if flag.kind not in transition.clears]
            held = {"claimed_by": holder, "lease_until": task.lease_until, "flags": task.flags}
            board.tasks.change(task.id, actor, "claimed", f"claimed by {holder}", **held)
    return task


def refresh_board(ws: Workspace) -> None:
    """Expire leases and checks, and wake the supervisor if needed. Call it to show the board."""
    expire_leases(ws.board)
    outdated_checks.forget_for_old_settings(ws)
    if ws.board.needs_supervisor():
        ws.wake_supervisor()


def expire_leases(board: Board) -> None:
    """Put the cards whose lease has ended back in `todo`."""
    if board.tasks.any_leased():
        board.timers.catch_up()
        _expire(board, board.now())


def _expire(board: Board, now: float) -> None:
    if not board.tasks.lapsed(now):  # Usually none, so do not wait for the write lock.
        return
    with board.transaction():
        for task in board.tasks.lapsed(now):
            apply(board, task.id, TaskEvent.RELEASE)
            text, lapsed = f"the lease of {task.claimed_by} ended", task.lapsed_claims + 1
            board.tasks.change(
                task.id, SUPERVISOR, "released", text, claimed_by=None, lapsed_claims=lapsed
            )
