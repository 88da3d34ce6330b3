"""Following a task's pull request. Pushing to it is a merge with `publish`."""

from mux.agents import environment
from mux.commands.base import command
from mux.commands.context import Context
from mux.model import STARTED, PullState
from mux.views import availability as can

_VERB = "push or follow a pull request"


@command("pr.status", guard=can.has_pull, user_only=_VERB, runs_on="owner", updates_try=True)
def status(ctx: Context, task_id: int) -> str:
    """Poll the pull request now. Later polls use this command's environment."""
    from mux.pulls import poll

    ws = ctx.ws
    env, pull = environment.for_worktree(ws, ctx.env), poll.require_pull(ws, task_id)
    if pull.state is not PullState.MERGED and ws.board.tasks.get(task_id).state in STARTED:
        environment.save(environment.pull_env_file(ws, task_id), env)
        poll.poll_one(ws, task_id, env)
        ws.wake_supervisor()
    return str(ws.board.pulls.get(task_id))


@command("pr.feedback", guard=can.has_pull, user_only=_VERB, runs_on="owner")
def send_feedback(ctx: Context, task_id: int, *, everyone: bool = False) -> str:
    """Send failed checks and open comments to the agent; with `everyone`, outsiders' too."""
    from mux.review import pr_feedback

    return pr_feedback.send(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, everyone=everyone)
