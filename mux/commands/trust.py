"""Approving the team's configuration, which can run commands as the user."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.tasks import trust


@command("trust.pending", user_only=trust.VERB, first=None)
def pending(ctx: Context) -> tuple[str, str]:
    """The file's text, and how it differs from what was last approved."""
    return ctx.ws.sources.pending()


@command("trust", user_only=trust.VERB, first=None)
def approve(ctx: Context, shown: str) -> None:
    trust.approve(ctx.ws, ctx.actor, shown)
