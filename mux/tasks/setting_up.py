"""`mux setup`: runs the set-up of a task's worktree again."""

from collections.abc import Callable, Mapping
from pathlib import Path

from mux.config.schema import Config
from mux.errands import at_holder
from mux.errors import MuxError
from mux.model import Actor
from mux.tasks import actors
from mux.tasks.locks import holding
from mux.workspace import Workspace
from mux.worktrees import readying


@at_holder
def again(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    tell: Callable[[str], object],
) -> None:
    actors.require_user(actor, "run the set-up")
    with holding(ws, task_id) as task:
        if not task.worktree:
            raise MuxError(f"task {task_id} has no worktree", f"It is in {task.state}.")
        if not Path(task.worktree).is_dir():
            raise MuxError(f"{task.worktree} is gone", f"`mux resume {task_id}` makes it again.")
        readying.run_again(ws, config, task, env, tell, always=True)
