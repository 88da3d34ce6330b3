"""Starting, stopping and looking at a task's dev server."""

import time
from collections.abc import Callable
from functools import partial

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import DevServer
from mux.ops.task_locks import locked_task
from mux.util.text import last_lines
from mux.views import availability as can

_VERB = "run a dev server"
_LISTENS_WITHIN, _POLL = 30.0, 0.05


@command("dev", guard=can.servable, user_only=_VERB, runs_on="owner")
def start(ctx: Context, task_id: int) -> None:
    from mux.worktrees import dev_servers

    with locked_task(ctx.ws, task_id) as task:
        dev_servers.start(ctx.ws, ctx.config, ctx.actor, task, ctx.env)
    ctx.ws.wake_supervisor()


@command("dev.wait", first=None)
def wait(ctx: Context, task_id: int) -> DevServer:
    """The server once it listens, or as it is after half a minute. Raises if it has ended."""
    from mux.worktrees import dev_servers

    deadline = time.monotonic() + _LISTENS_WITHIN
    while (server := ctx.card(task_id).task.dev) and not server.ended:
        if server.url or time.monotonic() > deadline or ctx.cancelled():
            return server
        time.sleep(_POLL)
    pane = dev_servers.pane_of(ctx.ws, task_id)  # Only its own machine has the output.
    raise MuxError(
        f"the dev server of task {task_id} {server or 'was stopped'}",
        "The command is `dev` in the settings, and must stay in the foreground."
        f" `mux setup {task_id}` installs dependencies again.",
        output=last_lines(dev_servers.output_of(ctx.ws, pane), 20) if pane else "",
    )


@command("dev.stop", guard=can.serving, user_only=_VERB, runs_on="owner")
def stop(ctx: Context, task_id: int) -> bool:
    """False if none was running."""
    from mux.worktrees import dev_servers

    with locked_task(ctx.ws, task_id) as task:
        return dev_servers.stop(ctx.ws, ctx.actor, task)


@command("dev.attach", guard=can.serving, user_only=_VERB)
def attach(ctx: Context, task_id: int) -> Callable[[], None]:
    """Return a function that shows the server's pane in this terminal."""
    from mux.tmux import attachment
    from mux.worktrees import dev_servers

    ws = ctx.ws
    ws.require_here(ws.board.tasks.get(task_id))
    if not (pane := dev_servers.pane_of(ws, task_id)):
        raise MuxError(f"task {task_id} has no dev server", f"`mux dev {task_id}` starts one.")
    return partial(attachment.attach, ws.panes.server, pane.id, ctx.approved_config.back_keys)
