"""Sending an agent or the user a message."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import USER, Delivery, Message, Task
from mux.runs import interact
from mux.subtasks import teams
from mux.views import availability as can


class NotDelivered(MuxError):
    """The message `sent` was dropped, or is in doubt."""

    sent: Message


def is_user(name: str) -> bool:
    return name.strip().removeprefix("@").casefold() == USER.name


def arrived(message: Message) -> Message:
    """Return the message if it has arrived or still may. Otherwise raise `NotDelivered`."""
    if failure := interact.failure_of(message):
        error = NotDelivered(failure.message, failure.hint)
        error.sent = message
        raise error
    return message


@command("send", guard=can.started)
def send(ctx: Context, task_id: int, text: str) -> Message:
    """Queue a message, and return it once it is delivered or held for a reason."""
    message = interact.send(ctx.ws, ctx.approved_config, ctx.actor, task_id, text, ctx.env)
    if message.state is Delivery.PAUSED:
        ctx.tell(interact.PAUSED)
    return arrived(message)


@command("send.by_name")
def send_by_name(ctx: Context, name: str, text: str) -> Message | Task:
    """Send to an id, `user`, or a name in a team. A free member gets the text as a new subtask."""
    ws, config, actor = ctx.ws, ctx.approved_config, ctx.actor
    if is_user(name):
        return arrived(interact.tell_user(ws, actor, text))
    task = teams.assign_if_free(ws, config, actor, name, text)
    return task or send(ctx, teams.resolve(ws, config, actor, name), text)
