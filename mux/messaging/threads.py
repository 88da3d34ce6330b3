"""Messages as threads, and what the user does with them: read, resume or drop."""

from mux.errors import MuxError, NotAllowed
from mux.model import Actor, Delivery, Message, Thread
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


def mark_read(ws: Workspace, actor: Actor, task_id: int | None, up_to: int | None = None) -> None:
    """Mark inbox messages as read, up to the id `up_to`. Open questions stay in the inbox."""
    if actor.task is None:
        for message in ws.board.outbox.for_user(task_id):
            if not message.open and message.id <= (up_to or message.id):
                ws.board.outbox.advance(message, Delivery.DELIVERED, actor=actor)


def resume(ws: Workspace, actor: Actor, task_id: int, other: int | None = None) -> int:
    """Queue the task's paused messages and reset their hop counts. Returns how many there were."""
    outbox = ws.board.outbox
    with ws.board.transaction():
        held = _paused(ws, actor, task_id, other)
        if not held:
            raise MuxError(f"task {task_id} has no paused thread", f"See `mux messages {task_id}`.")
        outbox.reset_hops(task_id)
        for message in held:
            outbox.advance(message, Delivery.QUEUED, actor=actor)
    ws.wake_supervisor()
    return len(held)


def drop(ws: Workspace, actor: Actor, task_id: int, other: int | None = None) -> int:
    """Drop the task's paused messages and decline its questions to the user. Returns how many.

    Hop counts are not reset, so agents that start the exchange again are paused again.
    """
    outbox = ws.board.outbox
    with ws.board.transaction():
        held = _paused(ws, actor, task_id, other)
        asked = [message for message in outbox.for_user(task_id) if message.open and not other]
        for message in held:
            outbox.advance(message, Delivery.DROPPED, "the user ended the thread", actor=actor)
        for message in asked:
            outbox.settle(message, "no answer: the user declined")
    return len(held) + len(asked)


def _paused(ws: Workspace, actor: Actor, task_id: int, other: int | None) -> list[Message]:
    if actor.task is not None:
        raise NotAllowed("an agent may not resume or end a thread", "The user has been told of it.")
    ws.board.tasks.get(task_id)
    return [m for m in ws.board.outbox.paused(task_id) if other is None or other in m.tasks]
