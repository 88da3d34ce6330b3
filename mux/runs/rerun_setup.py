"""`mux setup`: runs the set-up of a task's worktree again."""

from collections.abc import Callable, Mapping
from pathlib import Path

from mux.cluster.rpc import on_owner
from mux.config.schema import Config
from mux.errors import MuxError
from mux.model import Actor
from mux.ops.task_locks import locked_task
from mux.tasks import actors
from mux.workspace import Workspace
from mux.worktrees import setup_steps


@on_owner
def rerun(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    tell: Callable[[str], object],
) -> None:
    actors.require_user(actor, "run the set-up")
    with locked_task(ws, task_id) as task:
        if not task.worktree:
            raise MuxError(f"task {task_id} has no worktree", f"It is in {task.state}.")
        if not Path(task.worktree).is_dir():
            raise MuxError(f"{task.worktree} is gone", f"`mux resume {task_id}` makes it again.")
        setup_steps.run_again(ws, config, task, env, tell, always=True)
