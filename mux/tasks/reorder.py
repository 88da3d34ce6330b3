"""The order in which queued cards start: by priority, and then by id."""

from itertools import pairwise

from mux.errors import BadInput
from mux.model import UNSTARTED, Actor
from mux.tasks import actors
from mux.workspace import Workspace


def shift(ws: Workspace, actor: Actor, task_id: int, step: int) -> None:
    """Swap a card with the one before (-1) or after (1) it, raising priorities only as needed."""
    actors.require_user(actor, "reorder cards")
    board = ws.board
    with board.transaction():
        state = board.tasks.get(task_id).state
        if state not in UNSTARTED:
            raise BadInput(f"task {task_id} has started, so it has no place in the queue")
        line = sorted((c.task for c in board.cards(state)), key=lambda t: (-t.priority, t.id))
        here = [task.id for task in line].index(task_id)
        if not 0 <= here + step < len(line):
            return
        line[here], line[here + step] = line[here + step], line[here]
        for task, below in reversed([*pairwise(line)]):
            if task.priority < (least := below.priority + (task.id > below.id)):
                task.priority = least
                board.tasks.change(task.id, actor, "edited", "priority", priority=least)
