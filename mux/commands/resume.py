"""Bringing a task's agent back, handing the task to another, and setting its worktree up again."""

from enum import StrEnum
from pathlib import Path

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import State
from mux.ops.task_locks import locked_task
from mux.views import availability as can
from mux.worktrees import strangers


class Resumed(StrEnum):
    RESUMED = "resumed"
    REOPENED = "reopened"
    RUNNING = "is running already"


@command("resume.list")
def in_doing(ctx: Context) -> list[int]:
    """The tasks in `doing` that have had an agent and that no external worker has claimed."""
    doing = ctx.ws.board.cards(State.DOING, here=True)
    return [card.task.id for card in doing if card.run and not card.task.lease_until]


@command("resume", guard=lambda item: can.reopenable(item) and can.resumable(item), runs_on="owner")
def resume(
    ctx: Context, task_id: int, *, reopen: bool = True, only_in_doing: bool = False
) -> Resumed | None:
    """Resume the agent with its conversation. With `reopen`, a done task gets a new worktree.

    Pass `only_in_doing` for a task that `in_doing` listed. Returns None if it has moved on.
    """
    from mux.runs import start

    ws, config, actor = ctx.ws, ctx.config, ctx.actor
    if reopen and ws.board.tasks.get(task_id).state is State.DONE:
        start.reopen(ws, config, actor, task_id, ctx.env)
        return Resumed.REOPENED
    try:
        resumed = start.resume(ws, config, actor, task_id, ctx.env, only_in_doing=only_in_doing)
    except start.StateChanged as moved:
        ctx.tell(moved.message)
        return None
    return Resumed.RESUMED if resumed else Resumed.RUNNING


@command("hand_over.preview", runs_on="owner")
def changed_agent_files(ctx: Context, task_id: int) -> list[str]:
    """The agent configuration that the task has changed, which the next agent would obey."""
    from mux.runs import handover

    task = ctx.ws.board.tasks.get(task_id)
    return handover.changed_agent_files(ctx.ws, task) if task.worktree else []


@command("hand_over", guard=can.started, user_only="hand a task over", runs_on="owner")
def hand_over(ctx: Context, task_id: int, agent: str | None) -> None:
    """Stop the current agent and give the task to `agent`, or with None to a new conversation."""
    from mux.runs import handover, start

    ws, config = ctx.ws, ctx.config
    with locked_task(ws, task_id) as task:
        previous = start.last_run(ws, task)
        name = agent or task.agent or previous.agent
        prompt = handover.briefing(ws, task, previous)
        done = f"handed over by hand, from {previous.agent} to {name}"
        start.relaunch(ws, config, ctx.actor, task, ctx.env, prompt, afresh=name, healing=done)


@command("setup", guard=can.has_worktree, user_only="run the set-up", runs_on="owner")
def set_up(ctx: Context, task_id: int) -> None:
    from mux.worktrees import setup_steps

    ws, config = ctx.ws, ctx.config
    with locked_task(ws, task_id) as task:
        if not task.worktree:
            raise MuxError(f"task {task_id} has no worktree", f"It is in {task.state}.")
        if not Path(task.worktree).is_dir():
            raise MuxError(f"{task.worktree} is gone", f"`mux resume {task_id}` makes it again.")
        strangers.require_trusted(task)
        setup_steps.run_again(ws, config, task, ctx.env, ctx.tell, always=True)
