"""Taking back a merge, a discard, a rewind, the drop of a file or an import."""

from dataclasses import dataclass

from mux.commands.base import command
from mux.commands.context import Context
from mux.commands.merge import missing_gate_error
from mux.errors import Busy, MuxError
from mux.importing.undo import undo as undo_import
from mux.merge import messages, queue
from mux.model import Action, Card, OperationState
from mux.model.operations import Drop, Import, Merge, default_undo
from mux.ops import journal
from mux.review.drop import DropHandler
from mux.tasks import race_pick
from mux.workspace import Workspace


@dataclass(frozen=True)
class Undone:
    """`card` is the task's card now or, if the undo has removed it, as it was."""

    card: Card
    action: Action
    result: str

    @property
    def text(self) -> str:
        if self.action is Action.IMPORT:
            return f"undid the import; {self.result}"
        return f"task {self.card.task.id}: undid the {self.action}; {self.result}"


def last_operation(ws: Workspace) -> int:
    for each in ws.board.operations.open():  # Or an earlier one would be undone in its place.
        if each.action in (Action.MERGE, Action.DISCARD) and default_undo([each]):
            raise Busy(
                f"the {each.action} of task {each.task_id} is still under way",
                "Try again when it has ended, or name what to undo: see `mux undo --list`.",
            )
    # An import whose cards have started is refused, so that no older merge is undone in its place.
    if last := default_undo(ws.board.operations.all_undoable(or_started=True)):
        return last.id
    hint = "`mux undo --list` also shows the merges that mux made by itself."
    raise MuxError("there is nothing to undo", hint)


@command("undo", user_only="undo")
def undo(
    ctx: Context, operation_id: int | None, *, check: bool = True, message: str | None = None
) -> Undone:
    """Undo that operation or, with None, the last that the user asked for."""
    ws, operations = ctx.ws, ctx.ws.board.operations
    if operation_id is None:
        operation_id = last_operation(ws)
    named = operations.find(operation_id)
    if isinstance(named, Import):
        card = ctx.card(named.task_id)
        return Undone(card, named.action, undo_import(ws, ctx.actor, named))
    if isinstance(named, Drop) and named.state is OperationState.DONE:
        _undo(ctx, named.task_id, named.id)
        return Undone(ctx.card(named.task_id), named.action, f"{named.subject} is back in the work")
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
    return Undone(ctx.card(undone.task_id), undone.action, undone.result)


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
