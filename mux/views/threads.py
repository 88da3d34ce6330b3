"""Messages as threads."""

from mux.model import Message, Thread
from mux.workspace import Workspace

LATEST = 200


def of(
    ws: Workspace, task_id: int | None = None, limit: int = LATEST, other: int | None = None
) -> list[Thread]:
    """The newest messages of one task or of all, as threads. The latest thread comes last."""
    for known in filter(None, (task_id, other)):
        ws.board.tasks.get(known)
    grouped: dict[tuple[int, ...], list[Message]] = {}
    for message in ws.board.outbox.latest(limit, task_id, other):
        grouped.setdefault(message.tasks, []).append(message)
    threads = [Thread(tasks, messages) for tasks, messages in grouped.items()]
    return sorted(threads, key=lambda thread: thread.messages[-1].id)
