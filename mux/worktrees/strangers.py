"""The work of a stranger's pull request. None of it runs before the user has approved that."""

from mux.errors import UntrustedWork
from mux.model import Actor, Task
from mux.workspace import Workspace


def require_trusted(task: Task | None) -> None:
    """Call this before anything runs in the task's work: an agent, `setup`, `check` or a hook."""
    if task and task.stranger:
        raise UntrustedWork(task.id, task.stranger)


def approve(ws: Workspace, actor: Actor, task: Task) -> None:
    text = f"the code of {task.stranger} was approved to run"
    ws.board.tasks.change(task.id, actor, "trusted", text, stranger=None)
