"""Throwing a task away. Its work is saved."""

from dataclasses import dataclass

from mux.commands.base import command
from mux.commands.context import Context
from mux.views import availability as can


@dataclass(frozen=True)
class Discarded:
    """The `operation` to undo, and in words what was `saved`."""

    operation: int
    saved: str


@command(
    "discard", guard=can.is_open, user_only="discard a task", runs_on="owner", updates_try=True
)
def discard(ctx: Context, task_id: int) -> Discarded | None:
    """None if the task is discarded already."""
    from mux.merge import discards

    operation = discards.discard(ctx.ws, ctx.actor, task_id, ctx.env)
    return Discarded(operation.id, discards.summary(ctx.ws, operation)) if operation else None
