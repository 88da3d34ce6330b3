"""Bringing the base into worktrees, and finding the tasks that will conflict."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.merge import feedback, radar
from mux.merge.feedback import SendBackResult
from mux.model import PredictedConflict
from mux.views import availability as can


@command("sync", guard=can.started, user_only="sync a task")
def sync(ctx: Context, task_id: int, *, tell_agent: bool = True) -> SendBackResult:
    """Take in the base, and send a conflict or the last landing's failure to the agent."""
    done = feedback.send_back(
        ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, tell_agent=tell_agent
    )
    ctx.update_try()
    return done


@command("sync.all", user_only="sync a task")
def sync_all(ctx: Context, *, tell_agent: bool) -> dict[int, SendBackResult | MuxError | None]:
    """Sync every started task. None stands for one that is busy."""
    done = dict(feedback.sync_all(ctx.ws, ctx.config, ctx.actor, ctx.env, tell_agent=tell_agent))
    ctx.update_try()
    return done


@command("conflicts", first=Context.refreshed)
def conflicts(ctx: Context) -> list[PredictedConflict]:
    return radar.sweep(ctx.ws)
