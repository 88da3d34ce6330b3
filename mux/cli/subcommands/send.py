import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import file_option, one_text
from mux.model import Delivery, Task
from mux.views import schema


@subcommand(Section.AGENTS, 4, context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[ID] [TEXT]", nargs=-1)
@file_option
def send(session: Session, words: tuple[str, ...], file: str | None) -> None:
    """Send an agent a message.

    It is typed only into an idle, empty input box; until then it is queued. If the agent has asked
    you something, this is your answer. ID may also be a name in a team, and for an agent `parent`
    or `user`. Put `--` before a text that begins with a dash.
    """
    from mux.commands.send import NotDelivered, send_by_name

    has_id = len(words) > 1 or (bool(words) and (file is not None or not session.task_here()))
    name = words[0] if has_id else str(session.task(None))
    try:
        sent = send_by_name(session, name, one_text(words[has_id:], file, "message"))
    except NotDelivered as failure:
        session.answer(schema.Receipt.of(failure.sent))
        raise
    if isinstance(sent, Task):
        receipt = schema.Receipt.of(task=sent.id, message=None, state="queued", why=None)
        session.answer(receipt, f"queued: as task {sent.id}")
    else:
        receipt = schema.Receipt.of(sent)
        said = "in the user's inbox" if sent.state is Delivery.UNREAD else str(receipt["state"])
        session.answer(receipt, f"{said}: {sent.note}" if sent.note else said)
