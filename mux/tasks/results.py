"""Delivers the result of a read-only task as a message in the user's inbox."""

from mux.messaging import routing
from mux.model import Actor
from mux.workspace import Workspace


def tell_user(ws: Workspace, task_id: int) -> None:
    """Post the task's result to the inbox. Call this in the transaction that closes the task."""
    board = ws.board
    text = board.tasks.get(task_id).result or "It finished without a word."
    message = routing.post_to_user(board, Actor(f"task {task_id}", task_id), text)
    board.tasks.update(task_id, report=message.id)
