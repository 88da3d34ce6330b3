"""Records the failure of a queue row, and reads it back."""

from pathlib import Path

from mux.errors import Blocked, CheckFailed, Conflict, MuxError, for_exit_code
from mux.merge.hooks import HookFailed
from mux.merge.messages import MessageRefused
from mux.model import Actor, Fault, Landing, Task
from mux.util.text import count, one_line, plain
from mux.workspace import Workspace

PINS = "refs/mux/landings"
MAX_ROUNDS = 3
"""How many times a task is sent back to its agent before the user is asked."""
_FAULTS = {
    Conflict: Fault.CONFLICT,
    HookFailed: Fault.HOOK,
    MessageRefused: Fault.MESSAGE,
    CheckFailed: Fault.CHECK,
    Blocked: Fault.BLOCKER,
}


class BaseFails(CheckFailed):
    """The target fails the check by itself, so no task is to blame."""


def pin_of(task_id: int) -> str:
    return f"{PINS}/{task_id}"


def env_file(ws: Workspace, task_id: int) -> Path:
    return ws.task_dir(task_id) / "landing-env.json"


def record_failure(
    ws: Workspace, landing: Landing, cause: MuxError | OSError, *, flag: bool = True
) -> None:
    board, actor = ws.board, Actor(landing.actor)
    error = cause if isinstance(cause, MuxError) else MuxError(str(cause))
    with board.transaction():
        if board.landings.get(landing.id).exit_code is not None:
            return
        if flag and board.is_elsewhere(board.tasks.get(landing.task_id)):
            return  # Another machine has taken over the task and its row.
        operation = board.operations.open_on(landing.task_id)
        if operation and operation.facts.get("moved"):
            error = MuxError(
                f"`{landing.target}` has moved, but the clean-up failed: {error.message}",
                "Remove the cause; the next mux command finishes the clean-up.",
                output=error.output,
            )
        fault = None if landing.undoes else _FAULTS.get(type(error))
        result = plain(error.message)
        if fault and landing.rounds >= MAX_ROUNDS:
            result = f"after {count(landing.rounds, 'round')} with its agent, {result}"
        texts = {"result": result, "hint": plain(error.hint), "output": plain(error.output)}
        board.landings.update(landing.id, exit_code=error.exit_code, fault=fault, **texts)
        if flag and board.tasks.get(landing.task_id).worktree:
            board.tasks.flag(landing.task_id, actor, one_line(result))
        else:
            board.events.add(landing.task_id, actor, "not landed", result)


def failure_of(landing: Landing) -> MuxError | None:
    if not landing.exit_code:
        return None
    return for_exit_code(landing.exit_code)(landing.result, landing.hint, output=landing.output)


def current_failure(ws: Workspace, task: Task) -> Landing | None:
    """The task's last landing, if it failed and the card is still flagged for that failure."""
    last = ws.board.landings.last_for(task.id) if task.attention else None
    return last if last and last.exit_code and one_line(last.result) == task.attention else None
