"""Taking back a merge, a discard, a rewind or the drop of a file."""

from dataclasses import dataclass

from mux.commands.base import command
from mux.commands.context import Context
from mux.commands.merge import missing_gate_error
from mux.errors import MuxError
from mux.merge import messages, queue
from mux.model import Action, OperationState
from mux.model.operations import Drop, Merge, default_undo
from mux.ops import journal
from mux.review.drop import DropHandler
from mux.tasks import race_pick
from mux.util.text import listing
from mux.workspace import Workspace


@dataclass(frozen=True)
class Undone:
    task_id: int
    action: Action
    result: str


def last_operation(ws: Workspace) -> int:
    if last := default_undo(ws.board.operations.undoable_with_drops()):
        return last.id
    hint = "`mux undo --list` also shows the merges that mux made by itself."
    raise MuxError("there is nothing to undo", hint)


@command("undo", user_only="undo")
def undo(
    ctx: Context, operation_id: int | None, *, check: bool = True, message: str | None = None
) -> Undone:
    """Undo that operation or, with None, the last merge, discard, rewind or drop of a file."""
    ws, operations = ctx.ws, ctx.ws.board.operations
    if operation_id is None:
        operation_id = last_operation(ws)
    named = operations.find(operation_id)
    if isinstance(named, Drop) and named.state is OperationState.DONE:
        _undo(ctx, named.task_id, named.id)
        back = f"{listing(named.paths[:1])} is back in the work"
        return Undone(named.task_id, named.action, back)
    messages.require_usable(message)
    undone = journal.require_undoable(ws, operation_id)
    needs_check = bool(check and ws.address and isinstance(undone, Merge) and ctx.config.check)
    rivals = race_pick.other_discards(ws, undone)
    _undo(ctx, undone.task_id, undone.id, check, needs_check, message)
    undone = operations.get(undone.id)
    for other in rivals:
        undo(ctx, other.id)
        undone.result += f"; task {other.task_id} of its race is back too"
        operations.save(undone)
    return Undone(undone.task_id, undone.action, undone.result)


@command("undo.one", user_only="undo", first=None, runs_on="owner")
def _undo(
    ctx: Context,
    task_id: int,
    operation_id: int,
    check: bool = True,
    needs_check: bool = False,
    message: str | None = None,
) -> None:
    """`needs_check` means that the caller has a check, so the task's machine must have one."""
    ws, actor = ctx.ws, ctx.actor
    if needs_check and not ctx.config.check:
        raise missing_gate_error(ctx, task_id, "check")
    if isinstance(operation := ws.board.operations.get(operation_id), Drop):
        DropHandler(ws, actor, operation).undo(journal.UndoOptions({}))
    else:
        queue.undo(ws, actor, operation_id, ctx.env, check=check, message=message, tell=ctx.tell)
