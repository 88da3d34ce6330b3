import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import file_option, id_in, one_text
from mux.model import Delivery, NoteKind, Task
from mux.util.text import plain
from mux.views import schema


@subcommand(Section.AGENTS, 4, context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[ID] [TEXT]", nargs=-1)
@file_option
@click.option("--now", is_flag=True, help="Reach a working agent when its current tool call ends.")
@click.option("--take-back", is_flag=True, help="Drop your newest queued message, and print it.")
def send(
    session: Session, words: tuple[str, ...], file: str | None, now: bool, take_back: bool
) -> None:
    """Send an agent a message.

    It is typed only into an idle, empty input box; until then it is queued. If the agent has asked
    you something, this is your answer. ID may also be a name in a team, and for an agent `parent`
    or `user`. Put `--` before a text that begins with a dash.
    """
    from mux.commands.send import NotDelivered, send_by_name

    if take_back:
        if now or file or len(words) > 1:
            raise click.UsageError("`--take-back` takes a task's id, and nothing else")
        _take_back(session, *words)
        return
    has_id = len(words) > 1 or (bool(words) and (file is not None or not session.task_here()))
    name = session.enter_for(words[0]) if has_id else str(session.task(None))
    try:
        sent = send_by_name(session, name, one_text(words[has_id:], file, "message"), urgent=now)
    except NotDelivered as failure:
        session.answer(schema.Receipt.of(failure.sent))
        raise
    if isinstance(sent, Task):
        receipt = schema.Receipt.of(
            task=sent.id, message=None, state="queued", why=None, needs_interrupt=False
        )
        session.answer(receipt, f"queued: as task {sent.id}")
    else:
        receipt = schema.Receipt.of(sent)
        said = "in the user's inbox" if sent.state is Delivery.UNREAD else str(receipt["state"])
        session.answer(receipt, f"{said}: {sent.note}" if sent.note else said)
        if sent.note_kind is NoteKind.NO_STEERING and not session.actor.is_agent:
            session.tell(f"hint: `mux interrupt {sent.task_id}` ends the turn, and then it is sent")


def _take_back(session: Session, word: str | None = None) -> None:
    from mux.commands.send import take_back

    task_id = id_in(session, word) if word else None
    message = take_back(session, session.task(task_id))
    session.remark("taken back:")
    session.answer(schema.Message.of(message), plain(message.body))
