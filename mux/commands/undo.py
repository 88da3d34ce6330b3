"""Taking back a merge, a discard, a rewind or the drop of a file."""

from dataclasses import dataclass

from mux.commands.base import command
from mux.commands.context import Context
from mux.merge import queue
from mux.model import Action, OperationState
from mux.model.operations import Drop
from mux.review import drop
from mux.util.text import listing


@dataclass(frozen=True)
class Undone:
    task_id: int
    action: Action
    result: str


@command("undo", user_only="undo")
def undo(
    ctx: Context, operation_id: int | None, *, check: bool = True, message: str | None = None
) -> Undone:
    """Undo that operation or, with None, the last merge, discard or rewind."""
    named = ctx.ws.board.operations.find(operation_id)
    if isinstance(named, Drop) and named.state is OperationState.DONE:
        drop.put_back(ctx.ws, ctx.actor, named)
        back = f"{listing(named.paths[:1])} is back in the work"
        return Undone(named.task_id, named.action, back)
    undone = queue.undo(
        ctx.ws, ctx.actor, operation_id, ctx.env, check=check, message=message, tell=ctx.tell
    )
    return Undone(undone.task_id, undone.action, undone.result)
