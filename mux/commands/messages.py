"""What the user does with stored messages: mark them as read, resume, drop or forget them."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError, NotAllowed
from mux.model import Delivery, Message
from mux.views import availability as can


@command("messages.read", guard=can.has_unread, first=Context.refreshed)
def mark_read(ctx: Context, task_id: int | None, up_to: int | None = None) -> None:
    """Mark inbox messages as read, up to the id `up_to`. Open questions stay in the inbox."""
    for message in [] if ctx.actor.is_agent else ctx.ws.board.outbox.for_user(task_id):
        if not message.open and message.id <= (up_to or message.id):
            ctx.ws.board.outbox.advance(message, Delivery.DELIVERED, actor=ctx.actor)


@command("result.read", first=Context.refreshed)
def mark_result_read(ctx: Context, task_id: int) -> None:
    """Mark the task's result as read, but not its other messages."""
    board = ctx.ws.board
    message = board.outbox.find(board.tasks.get(task_id).report)
    if not ctx.actor.is_agent and message and message.state is Delivery.UNREAD:
        board.outbox.advance(message, Delivery.DELIVERED, actor=ctx.actor)


@command("messages.resume", guard=can.paused, first=Context.refreshed)
def resume(ctx: Context, task_id: int, other: int | None = None) -> int:
    """Queue the task's paused messages and reset their hop counts. Returns how many there were."""
    outbox = ctx.ws.board.outbox
    with ctx.ws.board.transaction():
        held = _paused(ctx, task_id, other)
        if not held:
            raise MuxError(f"task {task_id} has no paused thread", f"See `mux messages {task_id}`.")
        outbox.reset_hops(task_id)
        for message in held:
            outbox.advance(message, Delivery.QUEUED, actor=ctx.actor)
    ctx.ws.wake_supervisor()
    return len(held)


@command("messages.drop", guard=can.declinable, first=Context.refreshed)
def drop(ctx: Context, task_id: int, other: int | None = None) -> int:
    """Drop the task's paused messages and decline its questions to the user. Returns how many.

    Hop counts are not reset, so agents that start the exchange again are paused again.
    """
    outbox = ctx.ws.board.outbox
    with ctx.ws.board.transaction():
        held = _paused(ctx, task_id, other)
        asked = [message for message in outbox.for_user(task_id) if message.open and not other]
        for message in held:
            outbox.advance(message, Delivery.DROPPED, "the user ended the thread", actor=ctx.actor)
        for message in asked:
            outbox.settle(message, "no answer: the user declined")
    return len(held) + len(asked)


def _paused(ctx: Context, task_id: int, other: int | None) -> list[Message]:
    if ctx.actor.is_agent:
        raise NotAllowed("an agent may not resume or end a thread", "The user has been told of it.")
    ctx.ws.board.tasks.get(task_id)
    return [m for m in ctx.ws.board.outbox.paused(task_id) if other is None or other in m.tasks]


@command("search.forget", first=None)
def forget(ctx: Context, task_id: int) -> int:
    """Take a task's answers and screens out of the search. Returns how many there were."""
    if ctx.actor.is_agent:
        raise NotAllowed("an agent may not remove what was stored", "Ask the user to do it.")
    board = ctx.ws.board
    board.tasks.get(task_id)
    removed = board.texts.forget_output(task_id)
    if board.backups:
        board.backups.replace_all()
    return removed
