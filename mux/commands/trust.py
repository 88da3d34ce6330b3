"""Approving the team's configuration or a stranger's work, which can run commands as the user."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.util.text import count, listing
from mux.worktrees import strangers

_VERB = "approve the configuration"


@command("trust.pending", user_only=_VERB, first=None)
def pending(ctx: Context) -> tuple[str, str]:
    """The file's text, and how it differs from what was last approved."""
    return ctx.ws.sources.pending()


@command("trust", user_only=_VERB, first=None)
def approve(ctx: Context, shown: str) -> None:
    """Approve the text that the user was shown, whatever the file holds by now."""
    ctx.ws.sources.approve(shown)
    ctx.ws.board.events.add(None, ctx.actor, "trusted", f"{ctx.ws.sources.team.name} was approved")


@command("trust.work.pending", user_only=_VERB, first=None)
def pending_work(ctx: Context, task_id: int) -> str | None:
    """What it means to let a stranger's pull request run. None if it needs no approval."""
    from mux.config.schema import PROTECTED
    from mux.util import globs

    ws, config, task = ctx.ws, ctx.approved_config, ctx.card(task_id).task
    if not (task.stranger and task.fork and task.snapshot):
        return task.stranger and f"{task.pull_url} is by {task.stranger}, a stranger."
    changed = ws.git.changed(task.fork, task.snapshot)
    runs = [
        "an agent with its settings",
        *(f"`{n}`" for n in ("setup", "check") if getattr(config, n)),
    ]
    lines = [
        f"{task.pull_url} is by {task.stranger}, who is a stranger to this repository.",
        f"It changes {count(len(changed), 'file')}: {listing([*changed])}.",
    ]
    if risky := globs.matching([*PROTECTED, *config.protected], changed):
        lines.append(f"Among them are settings of agents, hooks or CI: {listing(sorted(risky))}.")
    said = f"If you approve, its code can run as you, through {', '.join(runs)} and git's hooks."
    return "\n".join([*lines, f"{said} It then gets the files of `copy_files` too."])


@command("trust.work", user_only=_VERB, first=None)
def approve_work(ctx: Context, task_id: int) -> None:
    if (task := ctx.card(task_id).task).stranger:
        strangers.approve(ctx.ws, ctx.actor, task)
