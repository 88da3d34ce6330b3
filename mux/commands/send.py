"""Sending an agent or the user a message."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import USER, Actor, Delivery, Message, State, Task
from mux.views import availability as can
from mux.workspace import Workspace


class NotDelivered(MuxError):
    """The message `sent` was dropped, or is in doubt."""

    sent: Message


def is_user(name: str) -> bool:
    return name.strip().removeprefix("@").casefold() == USER.name


def arrived(message: Message) -> Message:
    """Return the message if it has arrived or still may. Otherwise raise `NotDelivered`."""
    from mux.runs import interact

    if failure := interact.failure_of(message):
        error = NotDelivered(failure.message, failure.hint)
        error.sent = message
        raise error
    return message


@command("send", guard=can.started)
def send(ctx: Context, task_id: int, text: str, *, urgent: bool = False) -> Message:
    """Queue a message, and return it once it is delivered or held for a reason.

    An `urgent` one reaches a working agent at its next tool boundary.
    """
    from mux.runs import interact

    message = interact.await_delivery(ctx.ws, post(ctx, task_id, text, urgent=urgent))
    if message.state is Delivery.PAUSED:
        ctx.tell(interact.PAUSED)
    return arrived(message)


@command("send.by_name")
def send_by_name(ctx: Context, name: str, text: str, *, urgent: bool = False) -> Message | Task:
    """Send to an id, `user`, or a name in a team. A free member gets the text as a new subtask."""
    from mux.runs import interact
    from mux.subtasks import teams

    ws, config, actor = ctx.ws, ctx.approved_config, ctx.actor
    if is_user(name):
        return arrived(interact.tell_user(ws, actor, text))
    task = teams.assign_if_free(ws, config, actor, name, text)
    return task or send(ctx, teams.resolve(ws, config, actor, name), text, urgent=urgent)


def post(
    ctx: Context, task_id: int, text: str, *, asks: bool = False, urgent: bool = False
) -> Message:
    """Queue a message and return at once. An agent that mux stopped is brought back for it.

    The guards against endless exchanges between agents may drop or pause an agent's message.
    """
    from mux.messaging import routing
    from mux.runs import budgets, interact, start
    from mux.tasks import permissions

    ws, config, actor = ctx.ws, ctx.approved_config, ctx.actor
    text = interact.validated_text(ws, actor, text, "question" if asks else "message")
    task = ws.board.tasks.get(task_id)
    if task.state is State.DONE and task.run_id:
        found = f"`mux search --task {task_id}` finds what it said"
        hint = f"{found}." if actor.task else f"{found}, and `mux resume {task_id}` reopens it."
        raise MuxError(start.no_agent_error(task).message, hint)
    if not _receives_from(ws, task_id, actor):
        permissions.require_no_wider(ws, config, actor, task)
    budgets.require_budget(ws, config, task)
    _require_running(ctx, task_id)
    with ws.board.transaction():
        if not ws.board.outbox.is_reachable(task_id):  # It was merged or discarded just now.
            raise start.no_agent_error(ws.board.tasks.get(task_id))
        message = routing.post(
            ws.board, actor, task_id, text, max_hops=config.max_hops, asks=asks, urgent=urgent
        )
        run = ws.board.card(task_id).run
    if run and run.stopped:  # Stopped in the meantime, for example for being idle.
        _require_running(ctx, task_id)
    ws.wake_supervisor()
    return message


@command("send.take_back", guard=can.has_queued, runs_on="owner")
def take_back(ctx: Context, task_id: int, message_id: int | None = None) -> Message:
    """Drop that queued message of the caller's, or else their newest, and return it."""
    from mux.messaging import steering

    ws, outbox = ctx.ws, ctx.ws.board.outbox
    with ws.board.transaction():
        card = ctx.card(task_id)
        own = (m for m in reversed(card.queued_messages) if m.is_written_by(ctx.actor))
        message = next((m for m in own if message_id in (None, m.id)), None)
        if message and card.run:
            steering.retract(ws, card.run)
        is_dropped = message and outbox.advance(
            message, Delivery.DROPPED, "taken back", actor=ctx.actor
        )
        if message and is_dropped and (question := outbox.find(message.reply_to)):
            outbox.reopen(question)
    ws.wake_supervisor()
    if not (message and is_dropped):
        raise MuxError(
            f"no message of yours is queued for task {task_id}",
            f"It may have just arrived: `mux messages {task_id}` shows.",
        )
    return message


@command("send.prepare", first=None, runs_on="owner")
def _require_running(ctx: Context, task_id: int) -> None:
    from mux.runs import interact

    interact.require_running(ctx.ws, ctx.approved_config, ctx.actor, task_id, ctx.env)


def _receives_from(ws: Workspace, task_id: int, actor: Actor) -> bool:
    """Whether the task gets the actor's output anyway: it is the parent, or awaits an answer."""
    if (own := ws.board.tasks.find(actor.task)) is None:
        return False
    askers = {question.peer for question in ws.board.outbox.delivered_questions(own.id)}
    return task_id == own.parent or task_id in askers
