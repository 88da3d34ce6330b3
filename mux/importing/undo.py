"""Takes an import back, while none of its cards has started."""

from mux.errors import MuxError
from mux.model import Actor, OperationState, State, TaskEvent
from mux.model.operations import Import
from mux.tasks import transitions
from mux.util.text import count, listing
from mux.workspace import Workspace


def undo(ws: Workspace, actor: Actor, operation: Import) -> str:
    """Delete the cards, and say so. One that was edited since is discarded, to keep the edit."""
    board = ws.board
    with board.transaction():
        if (state := board.operations.get(operation.id).state) is not OperationState.DONE:
            raise MuxError(f"operation {operation.id} is {state}", "See `mux undo --list`.")
        if started := board.imports.started(operation.id):
            raise MuxError(
                f"the import of {operation.file} cannot be undone: task {started[0]} has started",
                "`mux discard ID...` drops cards. `mux undo --list` shows what can be undone.",
            )
        for later, earlier in board.imports.dependants(operation.id):
            raise MuxError(
                f"task {later} depends on task {earlier}, which this import added",
                f"Discard task {later}, or run `mux edit {later} --no-after`.",
            )
        tasks = board.imports.tasks_of(operation.id)
        edited = board.imports.edited(operation.id)
        board.imports.forget(operation.id)
        board.operations.update(operation.id, state=OperationState.UNDONE)
        for task_id in edited:
            if board.tasks.get(task_id).state is not State.DISCARDED:
                transitions.apply(board, task_id, TaskEvent.DISCARD, log_as=actor)
        board.tasks.delete([task for task in tasks if task not in edited], actor)
    result = f"took back {count(len(tasks), 'card')} from {operation.file}"
    kept = f"; edited since, and so kept in `discarded`: task {listing(edited)}" if edited else ""
    return result + kept
