"""Moving a card by hand: to any column, to its end, or back to `todo`."""

from collections.abc import Sequence

from mux.commands.base import command
from mux.commands.context import Context
from mux.merge import card_moves
from mux.model import STARTED, State
from mux.tasks import actors, claims


@command("move")
def move(ctx: Context, task_id: int, state: State) -> None:
    card_moves.move(ctx.ws, ctx.actor, task_id, state)


@command("done")
def finish(
    ctx: Context,
    task_id: int,
    worker: str | None = None,
    summary: str = "",
    assumptions: Sequence[str] = (),
    open_issues: Sequence[str] = (),
) -> State:
    return card_moves.finish(ctx.ws, ctx.actor, task_id, worker, summary, assumptions, open_issues)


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
