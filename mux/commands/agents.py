"""The coding agents themselves, apart from any task. No repository is needed."""

from mux.agents import inventory
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import NotAllowed
from mux.tasks.actors import ASK_THE_USER


@command("agents", first=None)
def survey(ctx: Context) -> list[inventory.Entry]:
    return inventory.list_agents(ctx.config_anywhere(), ctx.env)


@command("agents.setup", first=None)
def set_up(ctx: Context, name: str) -> bool:
    """Take the agent's one-time step. False if it needs none."""
    if "MUX_RUN" in ctx.env:
        raise NotAllowed("an agent may not change the user's agent settings", ASK_THE_USER)
    return inventory.set_up(ctx.config_anywhere(), name, ctx.env)
