import re

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import Duration, file_option, one_text
from mux.errors import MuxError, TimedOut
from mux.model import Message
from mux.views import schema


@subcommand(Section.TEAMWORK, 3)
@click.argument("words", metavar="[ID] [TEXT]", nargs=-1)
@click.option("-a", "--agent", metavar="NAME", help="A fresh agent. Default: the first installed.")
@click.option("--model", metavar="NAME", help="The fresh agent's model.")
@click.option(
    "--timeout", type=Duration(), default="30m", show_default=True, help="How long to wait."
)
@file_option
def ask(
    session: Session,
    /,
    words: tuple[str, ...],
    timeout: float,
    file: str | None,
    **fresh: str | None,
) -> None:
    """Ask a question, wait, and print the answer.

    With an ID, it goes to that task's agent, as for `mux send`. An answer that comes too late
    arrives as a message. With none, it goes to a fresh agent with no task and no pane, which reads
    the folder that you stand in, in its read-only mode.
    """
    from mux.commands.ask import ask, ask_fresh, is_name

    is_fresh = any(fresh.values())
    if words and not is_fresh and (len(words) > 1 or not re.search(r"\s", words[0])):
        words = (session.enter_for(words[0]), *words[1:])
    # So that a forgotten question does not send a name to a fresh agent.
    is_only_name = len(words) == 1 and is_name(session, words[0])
    has_id = len(words) > 1 or (bool(words) and not is_fresh and (file is not None or is_only_name))
    if has_id and is_fresh:
        raise click.UsageError("a fresh agent takes no id, and its question in quotes")
    text, facts = one_text(words[has_id:], file, "question"), dict[str, object]()
    if not has_id:
        answer = ask_fresh(session, fresh["agent"], fresh["model"], text, timeout)
    elif isinstance(reply := ask(session, words[0], text, timeout), Message):
        if reply.asks:
            how = f"`mux send {reply.source or 'user'}`"
            session.tell(f"This is a question back. Answer it with {how}.")
        answer = reply.body
        facts = {"task": reply.source, "message": reply.id, "question": reply.asks}
    elif (report := reply[0]).closed:
        answer = str(report)
        facts = {"task": report.card.task.id, "message": None, "question": False}
    else:
        raise (MuxError if report.needs else TimedOut)(str(report))
    session.answer(schema.Answer.of(answer=answer, **facts), answer)
