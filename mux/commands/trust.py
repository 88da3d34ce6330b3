"""Approving the team's configuration, which can run commands as the user."""

from mux.commands.base import command
from mux.commands.context import Context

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
