"""Records the failure of a queue row, on the row and on its card."""

from mux.errors import Blocked, CheckFailed, Conflict, LeftForUser, MuxError
from mux.merge.hooks import HookFailed
from mux.merge.messages import MessageRefused
from mux.model import SUPERVISOR, Actor, Fault, Flag, FlagKind, Landing, LandingEvent
from mux.model.operations import Move
from mux.runs.send_back import MAX_ROUNDS
from mux.util.text import count, one_line, plain
from mux.workspace import Workspace

_FAULTS = {
    Conflict: Fault.CONFLICT,
    HookFailed: Fault.HOOK,
    MessageRefused: Fault.MESSAGE,
    CheckFailed: Fault.CHECK,
    Blocked: Fault.BLOCKER,
}


class BaseFails(CheckFailed):
    """The target fails the check by itself, so no task is to blame."""


def fault_of(error: MuxError) -> Fault | None:
    """What the task's agent could fix, if anything."""
    return _FAULTS.get(type(error))


def record_refusal(ws: Workspace, error: MuxError, **columns: object) -> Landing:
    """Add a row that has failed already, so that it can be sent back like any other."""
    with ws.board.transaction():
        row = ws.board.landings.insert(**columns)
        ws.board.landings.stop_requeueing(row.task_id)
        record_failure(ws, row, error)
    return ws.board.landings.get(row.id)


def record_block(ws: Workspace, landing: Landing, error: Blocked) -> None:
    """Take an unattended row out of the queue, and leave its task to the user."""
    with ws.board.transaction():
        record_failure(ws, landing, LeftForUser(error.message, error.hint), cancelled=True)
        if ws.board.tasks.get(landing.task_id).worktree:
            why = one_line(f"not merged unattended: {error}")
            ws.board.tasks.flag(landing.task_id, SUPERVISOR, FlagKind.NOT_MERGED, why)


def record_failure(
    ws: Workspace, landing: Landing, cause: MuxError | OSError, *, cancelled: bool = False
) -> None:
    """Take the row out of the queue and, unless it was `cancelled`, flag its card."""
    board, actor = ws.board, Actor(landing.actor)
    error = cause if isinstance(cause, MuxError) else MuxError(str(cause))
    with board.transaction():
        if not board.landings.get(landing.id).is_queued:
            return
        if not cancelled and board.is_elsewhere(board.tasks.get(landing.task_id)):
            return  # Another machine has taken over the task and its row.
        operation = board.operations.open_on(landing.task_id)
        if isinstance(operation, Move) and operation.moved:
            error = MuxError(
                f"`{landing.target}` has moved, but the clean-up failed: {error.message}",
                "Remove the cause; the next mux command finishes the clean-up.",
                output=error.output,
            )
        fault = None if landing.undoes else fault_of(error)
        result = plain(error.message)
        if fault and landing.rounds >= MAX_ROUNDS:
            result = f"after {count(landing.rounds, 'round')} with its agent, {result}"
        texts = {"result": result, "hint": plain(error.hint), "output": plain(error.output)}
        event = LandingEvent.CANCEL if cancelled else LandingEvent.FAIL
        board.landings.apply(landing.id, event, exit_code=error.exit_code, fault=fault, **texts)
        if not cancelled and board.tasks.get(landing.task_id).worktree:
            flag_failure(ws, landing, actor, result)
        else:
            board.events.add(landing.task_id, actor, "not landed", result)


def flag_failure(ws: Workspace, landing: Landing, actor: Actor, text: str) -> None:
    """Flag the card for this row. That replaces any reason why it was not queued earlier."""
    board, text = ws.board, one_line(text)
    with board.transaction():
        board.tasks.unflag(landing.task_id, FlagKind.NOT_MERGED)
        board.tasks.add_flag(landing.task_id, Flag(FlagKind.LANDING_FAILED, text, landing.id))
        board.events.add(landing.task_id, actor, "attention", text)
