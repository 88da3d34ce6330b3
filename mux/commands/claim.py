"""Taking a card for a worker that mux did not launch."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.model import Task
from mux.tasks import claims


@command("claim", first=Context.refreshed)
def claim(ctx: Context, task_id: int | None, worker: str, lease: float) -> Task:
    return claims.claim(ctx.ws, ctx.actor, task_id, worker, lease)
