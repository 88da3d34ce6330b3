"""Moving a card by hand: to any column, to its end, or back to `todo`."""

from collections.abc import Sequence

from mux.commands.base import command
from mux.commands.context import Context
from mux.commands.discard import discard
from mux.errors import BadInput, MuxError
from mux.merge import queue, submit
from mux.model import CLOSED, STARTED, UNSTARTED, Actor, OperationState, State, Task, TaskEvent
from mux.ops.task_locks import locked_task
from mux.runs.stop import stop_agent
from mux.tasks import actors, claims, hierarchy, notes, transitions
from mux.workspace import Workspace
from mux.worktrees import snapshot


@command("move", runs_on="owner")
def move(ctx: Context, task_id: int, state: State) -> None:
    """Move a card. This ends a worker's claim; a card put back also has its agent stopped."""
    ws, actor = ctx.ws, ctx.actor
    task = ws.board.tasks.get(task_id)
    if task.state is state:
        return
    if state is State.DISCARDED:
        discard(ctx, task_id)
        return
    if not (task.state in UNSTARTED and state in UNSTARTED):
        actors.require_user(actor, "move a card to or from that column")
    if state is State.DONE and task.worktree:
        if _has_work(ws, task_id):
            raise MuxError(
                f"task {task_id} has unmerged work",
                f"`mux merge {task_id}` lands it; `mux discard {task_id}` throws it away.",
            )
        _close_empty(ws, actor, task_id)
        return
    with locked_task(ws, task_id) as task:
        _require_movable(ws, task, state)
        columns: dict[str, object] = {}
        if state not in STARTED:
            stop_agent(ws, actor, task)
            lapsed = task.lapsed_claims + bool(task.lease_until)
            columns |= {"claimed_by": None, "lapsed_claims": lapsed}
        with ws.board.transaction():
            if ws.board.tasks.get(task_id).claimed_by != task.claimed_by:
                raise claims.claim_error(ws.board.card(task_id))
            event = TaskEvent.MOVE_TO_WORK if state in STARTED else TaskEvent.MOVE_ASIDE
            transitions.apply(ws.board, task_id, event, state, log_as=actor)
            ws.board.tasks.update(task_id, **columns)
            if task.state is State.DISCARDED:  # With no worktree, this move equals an undo.
                for operation in ws.board.operations.undoable(task_id, limit=1):
                    ws.board.operations.update(operation.id, state=OperationState.UNDONE)


@command("done", runs_on="owner")
def finish(
    ctx: Context,
    task_id: int,
    worker: str | None = None,
    summary: str = "",
    assumptions: Sequence[str] = (),
    open_issues: Sequence[str] = (),
) -> State:
    """Mark a task finished: `done`, or `review` if it has work to merge. Return the new state.

    A subtask in `review` is merged once its agent is idle. `summary` becomes the task's result. It
    is also stored in the handoff, with `assumptions` and `open_issues`.
    """
    ws, actor = ctx.ws, ctx.actor
    stated = notes.handoff_columns(ws, actor, summary, assumptions, open_issues)
    summary = stated.get("summary", "")
    task = ws.board.tasks.get(task_id)
    if worker is None:
        claims.require_holder(task, actor, worker)
        if task.state is State.DONE:
            if stated:
                actors.require_user(actor, "change the handoff of a task that is done")
                ws.board.handoffs.put(task_id, **stated)
            return task.state
        actors.require_own(actor, task_id, "finish")
    hierarchy.require_no_open_children(ws, task_id)
    if not task.worktree:
        transitions.expire_leases(ws.board)
        with ws.board.transaction():
            claims.end_claim(ws, actor, task_id, worker, State.DONE)
            ws.board.tasks.update(task_id, result=summary)
            ws.board.handoffs.put(task_id, **stated)
        if task.parent:
            transitions.refresh_board(ws)
        return State.DONE
    # If an agent is the caller, do not close the task: that would kill it mid-command.
    has_work = _has_work(ws, task_id) or actor.task is not None
    with ws.board.transaction():
        transitions.expire_leases(ws.board)
        task = ws.board.tasks.get(task_id)
        claims.require_holder(task, actor, worker)
        ws.board.handoffs.put(task_id, **stated)
        if task.worktree:
            transitions.apply(ws.board, task_id, TaskEvent.DECLARE_FINISHED, log_as=actor)
            ws.board.tasks.update(task_id, result=summary or task.result or "")
    if not has_work:
        _close_empty(ws, actor, task_id)
    elif task.closes_automatically:
        ws.wake_supervisor()
    return ws.board.tasks.get(task_id).state


@command("release")
def release(ctx: Context, task_id: int, worker: str | None) -> None:
    """Give a card back to `todo`. A worktree stays with it, for whoever starts it next."""
    ws, actor = ctx.ws, ctx.actor
    task = ws.board.tasks.get(task_id)
    if worker is None:
        actors.require_user(actor, "release a card without `--as`")
        claims.require_holder(task, actor, worker)
    if worker is None and task.lease_until is None and task.state in STARTED:
        move(ctx, task_id, State.TODO)
    else:
        claims.end_claim(ws, actor, task_id, worker, State.TODO)


def _has_work(ws: Workspace, task_id: int) -> bool:
    taken = snapshot.measure(ws, task_id)
    return bool(taken and taken.has_work)


def _close_empty(ws: Workspace, actor: Actor, task_id: int) -> None:
    """Close a task with an empty merge, so that its worktree is saved and can be restored."""
    landing = submit.request_nothing(ws, actor, task_id)
    if failure := queue.wait_for(ws, [landing])[0].failure:
        raise failure


def _require_movable(ws: Workspace, task: Task, state: State) -> None:
    if state in STARTED and not (task.state in STARTED and task.worktree):
        raise BadInput(
            f"task {task.id} has no agent at work, so it cannot be in {state}",
            f"`mux start {task.id}` or `mux claim {task.id} --as NAME` takes it up.",
        )
    if state in CLOSED:
        hierarchy.require_no_open_children(ws, task.id)
    if task.state in CLOSED:
        if task.parent:
            hierarchy.require_parent(ws, task.parent)
        for operation in ws.board.operations.undoable(task.id, limit=1):
            if saved := operation.saved:
                where = "is its owner's again" if saved.in_place else "is in the trash"
                raise MuxError(
                    f"task {task.id} is {task.state}, and its worktree {where}",
                    f"`mux undo {operation.id}` brings both back.",
                )
