import time

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import TaskId, task_argument
from mux.model import Thread
from mux.util.text import count, one_line, plain
from mux.views import schema, threads


@subcommand(Section.TEAMWORK, 4)
@task_argument()
@click.option(
    "--with", "other", type=TaskId(), metavar="ID", help="Only its thread with that task."
)
@click.option("--resume", is_flag=True, help="Send what its paused threads hold.")
@click.option("--drop", is_flag=True, help="Drop what they hold, and decline its questions.")
@click.option(
    "-n", "limit", type=click.IntRange(1, 10**6), default=200, show_default=True, metavar="N",
    help="How many of the newest to show.",
)  # fmt: skip
def messages(
    session: Session, task_id: int | None, other: int | None, resume: bool, drop: bool, limit: int
) -> None:
    """Read the messages of a task, or of all, as threads.

    What was for you leaves the inbox, unless you ask for JSON. A question stays there until you
    answer it with `mux send`.
    """
    from mux.commands import messages

    if resume and drop:
        raise click.UsageError("give --resume or --drop, not both")
    if resume or drop or other or session.task_here():
        task_id = session.task(task_id)
    if task_id and (resume or drop):
        number = (messages.resume if resume else messages.drop)(session, task_id, other)
        done = "queued" if resume else "dropped"
        session.answer(schema.Count.of(**{done: number}), f"{count(number, 'message')} {done}")
        return
    found = threads.of(session.refreshed(), task_id, limit, other)
    text = "\n\n".join(map(_written, found))
    session.answer(schema.Thread.each(found), text, otherwise="there are no messages")
    if found and not (session.as_json or other):
        messages.mark_read(session, task_id, up_to=found[-1].messages[-1].id)


def _written(thread: Thread) -> str:
    """Each line of a message is indented, so that none can pass for a heading."""
    lines = [thread.title.capitalize()]
    for message in thread.messages:
        moment = time.strftime("%m-%d %H:%M:%S", time.localtime(message.created_at))
        standing = message.standing and f"  [{one_line(message.standing)}]"
        lines.append(f"  {moment}  {message.route}{standing}")
        lines += (f"    {line}".rstrip() for line in plain(message.body).splitlines())
    if thread.paused:
        command = f"mux messages {thread.tasks[0]} --with {thread.tasks[-1]}"
        lines.append(f"  Paused. `{command} --resume` goes on, and `--drop` ends it.")
    return "\n".join(lines)
