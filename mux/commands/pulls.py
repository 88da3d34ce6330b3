"""Following a task's pull request. Pushing to it is a merge with `publish`."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.pulls import poll
from mux.review import pr_feedback
from mux.views import availability as can

_VERB = "push or follow a pull request"


@command("pr.status", guard=can.has_pull, user_only=_VERB)
def status(ctx: Context, task_id: int) -> str:
    said = str(poll.refresh(ctx.ws, ctx.actor, task_id, ctx.env))
    ctx.update_try()
    return said


@command("pr.feedback", guard=can.has_pull, user_only=_VERB)
def send_feedback(ctx: Context, task_id: int, *, everyone: bool = False) -> str:
    """Send failed checks and open comments to the agent; with `everyone`, outsiders' too."""
    return str(pr_feedback.send(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, everyone=everyone))
