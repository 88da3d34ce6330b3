"""Opening the board to a browser."""

from mux.commands.base import command
from mux.commands.context import Context


@command("serve", user_only="serve the board", first=Context.refreshed)
def prepare(ctx: Context) -> None:
    """Fail now if the settings are bad, and not at the first request."""
    ctx.ws.sources.load()
