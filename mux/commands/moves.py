"""Moving a card by hand: to any column, to its end, or back to `todo`."""

from collections.abc import Sequence

from mux.commands.base import command
from mux.commands.context import Context
from mux.merge import card_moves
from mux.model import State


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
    card_moves.release(ctx.ws, ctx.actor, task_id, worker)
