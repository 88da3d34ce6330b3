"""Approving the team's configuration, which can run commands as the user."""

from mux.model import Actor
from mux.tasks import actors
from mux.workspace import Workspace

VERB = "approve the configuration"


def approve(ws: Workspace, actor: Actor, shown: str) -> None:
    """Approve the text that the user was shown, whatever the file holds by now."""
    actors.require_user(actor, VERB)
    ws.sources.approve(shown)
    ws.board.events.add(None, actor, "trusted", f"{ws.sources.team.name} was approved")
