"""Opening the user's own programs in a task's worktree."""

from pathlib import Path

from mux.agents import environment
from mux.commands.base import command
from mux.commands.context import Context
from mux.views import availability as can
from mux.views import lookup


@command("shell", guard=can.has_worktree)
def enter_worktree(ctx: Context, task_id: int) -> tuple[Path, dict[str, str]]:
    """The folder, and an agent's environment (no other checkout's virtualenv) with our $TMUX*."""
    folder = Path(lookup.worktree(ctx.ws, task_id))
    of_tmux = {name: value for name, value in ctx.env.items() if name.startswith("TMUX")}
    return folder, environment.for_worktree(ctx.ws, ctx.env, own=folder) | of_tmux
