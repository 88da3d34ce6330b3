"""Bringing a task's agent back, handing the task to another, and setting its worktree up again."""

from enum import StrEnum

from mux.commands.base import command
from mux.commands.context import Context
from mux.model import State
from mux.runs import handover, rerun_setup, start
from mux.views import availability as can


class Resumed(StrEnum):
    RESUMED = "resumed"
    REOPENED = "reopened"
    RUNNING = "is running already"


@command("resume.list")
def in_doing(ctx: Context) -> list[int]:
    """The tasks in `doing` that have had an agent and that no external worker has claimed."""
    doing = ctx.ws.board.cards(State.DOING, here=True)
    return [card.task.id for card in doing if card.run and not card.task.lease_until]


@command("resume", guard=lambda item: can.reopenable(item) and can.resumable(item))
def resume(
    ctx: Context, task_id: int, *, reopen: bool = True, only_in_doing: bool = False
) -> Resumed | None:
    """Resume the agent with its conversation. With `reopen`, a done task gets a new worktree.

    Pass `only_in_doing` for a task that `in_doing` listed. Returns None if it has moved on.
    """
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


@command("hand_over.preview")
def changed_agent_files(ctx: Context, task_id: int) -> list[str]:
    """The agent configuration that the task has changed, which the next agent would obey."""
    task = ctx.ws.board.tasks.get(task_id)
    return handover.changed_agent_files(ctx.ws, task) if task.worktree else []


@command("hand_over", guard=can.started, user_only="hand a task over")
def hand_over(ctx: Context, task_id: int, agent: str | None) -> None:
    handover.hand_over(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, agent)


@command("setup", guard=can.has_worktree, user_only="run the set-up")
def set_up(ctx: Context, task_id: int) -> None:
    rerun_setup.rerun(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, ctx.tell)
