"""Sends a call to the machine that owns a task, as a row on the board, and awaits the answer."""

import time
from collections.abc import Mapping

from mux import errors
from mux.errors import MuxError
from mux.model.machines import Answer, Failure
from mux.workspace import Workspace

ERROR_KINDS: dict[str, type[MuxError]] = {
    "failed": MuxError,
    "git_failed": errors.GitFailed,
    "tmux_failed": errors.TmuxFailed,
    "remote_failed": errors.RemoteFailed,
    "board_unreachable": errors.BoardUnreachable,
    "start_cancelled": errors.StartCancelled,
    "dialog_gone": errors.DialogGone,
    "not_allowed": errors.NotAllowed,
    "bad_input": errors.BadInput,
    "bad_board": errors.BadBoard,
    "untrusted": errors.Untrusted,
    "busy": errors.Busy,
    "conflict": errors.Conflict,
    "check_failed": errors.CheckFailed,
    "not_approved": errors.NotApproved,
    "timed_out": errors.TimedOut,
    "left_for_user": errors.LeftForUser,
    "blocked": errors.Blocked,
}
"""The errors that a caller can tell apart, by stable name. Any other goes as its nearest base."""
_READ_TIMEOUT, _CHECK_EVERY = 3.0, 1.0


def failure_of(error: MuxError) -> Failure:
    names = {kind: name for name, kind in ERROR_KINDS.items()}
    name = next(names[kind] for kind in type(error).__mro__ if kind in names)
    return Failure(name, error.message, error.hint, error.output)


def error_of(failure: Failure) -> MuxError:
    kind = ERROR_KINDS.get(failure.kind, MuxError)
    return kind(failure.message, failure.hint, output=failure.output)


def ask_owner(
    ws: Workspace, task_id: int, name: str, arguments: Mapping[str, object], *, optional: bool
) -> Answer | None:
    """The owner's answer, or None if the call has not run and the caller is to run it.

    If the owner is lost, this machine's supervisor is asked, and takes the task over first. An
    `optional` call takes nothing over, and gives up unless the owner starts it soon.
    """
    while owner := ws.other_owner(task_id):
        if (is_lost := ws.board.machines.is_lost(owner)) and optional:
            break
        machine = str(ws.board.machine if is_lost else owner)
        call_id = ws.board.remote_calls.post(machine, task_id, name, arguments)
        if (answer := _await_answer(ws, call_id, machine, task_id, optional)) or optional:
            return answer
    return None


def _await_answer(
    ws: Workspace, call_id: int, machine: str, task_id: int, optional: bool
) -> Answer | None:
    board, calls, began = ws.board, ws.board.remote_calls, time.monotonic()
    checked_at = -_CHECK_EVERY
    try:
        while (call := calls.find(call_id)) and call.answer is None:
            waited = time.monotonic() - began
            if optional and waited > _READ_TIMEOUT and not call.taken:
                break
            if waited - checked_at >= _CHECK_EVERY:
                checked_at = waited
                calls.keep_waiting(call_id)
                if machine == board.machine:
                    ws.wake_supervisor()
                elif board.machines.is_lost(machine):
                    break
            time.sleep(min(0.01 + waited / 10, 0.2))
    finally:
        call = calls.remove(call_id)
    if call and (call.answer or not call.taken):
        return call.answer
    if optional:
        return None
    raise MuxError(
        f"the machine {machine} was cut off while it acted on task {task_id}",
        f"`mux log {task_id}` shows how far it got.",
    )
