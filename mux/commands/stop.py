"""Ending a task's agent. Its card and its worktree stay."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.views import availability as can


@command("stop", guard=can.running, user_only="stop an agent", runs_on="owner")
def stop(ctx: Context, task_id: int) -> bool:
    """False if no agent was running."""
    import mux.runs.stop

    return mux.runs.stop.stop(ctx.ws, ctx.actor, task_id)
