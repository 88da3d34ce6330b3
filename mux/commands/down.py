"""Stopping all agents, the supervisor and the tmux server."""

from mux.admin import shutdown
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadBoard, BoardUnreachable


@command("down", first=None)
def down(ctx: Context) -> int:
    """Returns how many agents were running. They are ended even if the board cannot be read."""
    ws = ctx.ws
    try:
        return shutdown.down(ws, ctx.actor)
    except (BadBoard, BoardUnreachable):
        shutdown.end_without_board(ws)
        ctx.tell("the supervisor and the tmux server were ended")
        raise
