"""The answer of a read-only task stays in the inbox until the user has seen it."""

from mux.model import Actor
from mux.workspace import Workspace


def mark_read(ws: Workspace, actor: Actor, task_id: int) -> None:
    with ws.board.transaction():
        if actor.task is None and ws.board.tasks.get(task_id).unread:
            ws.board.tasks.change(task_id, actor, "read", "its result was read", unread=False)
